"""A path that starts with ~ and names no user is an ordinary one, as it is in a shell."""

from pathlib import Path

import pytest

import tryouts
from tryouts import UsageError
from tryouts.config import Config, parse_settings


def test_a_missing_store_or_bundle_that_starts_with_a_tilde_is_named():
    with pytest.raises(UsageError, match="no results in ~missing"):
        tryouts.bundle("~shared.zip", "~missing")
    with pytest.raises(UsageError, match="does not exist"):
        tryouts.import_results("~shared.zip")


def test_the_file_of_a_prompt_may_start_with_a_tilde():
    Path("~draft.txt").write_text("Be brief.")

    settings = parse_settings({"system_file": "~draft.txt", "prompt": "@~draft.txt"}, "here")

    assert settings.system == settings.prompt == "Be brief."


@pytest.mark.parametrize("values", [{"system_file": "a\0"}, {"prompt": "@a\0"}])
def test_a_file_name_with_a_null_character_is_refused(values):
    with pytest.raises(UsageError):
        parse_settings(values, "here")
    with pytest.raises(UsageError):
        Config(settings=values).shared_settings()
