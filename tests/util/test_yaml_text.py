"""Parsing YAML."""

import pytest

from tryouts.util.yaml_text import parse_yaml


@pytest.mark.parametrize("value", ["!!int [1]", "!!int {a: 1}", "!!int x", '!!float ""', "!!bool x"])
def test_a_value_that_does_not_fit_its_tag_is_refused_with_its_line(value):
    with pytest.raises(ValueError, match="line 2: "):
        parse_yaml(f"a: 1\nb: {value}")


def test_the_sign_for_merging_is_text_unless_it_is_a_key():
    assert parse_yaml("a: &base {shift: <<}\nb: {<<: *base}") == {"a": {"shift": "<<"}, "b": {"shift": "<<"}}
