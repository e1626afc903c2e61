"""What `drift` does around llama-perplexity, which is replaced by its log."""

from pathlib import Path

import made_up
import pytest

import tryouts

LOG = "computing over 4 chunks\nMean KLD: 0.1 ± 0.01\n99.0% KLD: 0.5\nSame top p: 90.0"


@pytest.fixture
def reference(monkeypatch):
    async def run_perplexity(*_):
        return LOG

    monkeypatch.setattr("tryouts.models.llama.drift._run_perplexity", run_perplexity)
    Path("notes.txt").write_text("The ferry leaves at dawn.")
    return made_up.write("full.gguf", made_up.plain())[0]


def test_the_size_of_a_split_quant_is_that_of_all_its_shards(reference):
    shards = made_up.write("quant.gguf", made_up.plain(), "Q8_0", tensors_a_shard=10)

    [found] = tryouts.drift(reference, shards[0], "notes.txt")

    assert len(shards) > 1
    assert found.weights_bytes == sum(shard.stat().st_size for shard in shards)


def test_what_cannot_be_compared_is_refused(reference):
    [other] = made_up.write("other.gguf", made_up.plain(), vocabulary=made_up.VOCABULARY + 32)
    Path("cut.gguf").write_bytes(other.read_bytes()[:100])

    for quant, options, words in [
        (other, {}, "different vocabularies"),
        ("cut.gguf", {}, "not a GGUF"),
        (reference, {"kv_caches": "q8_0", "context": 0}, "at least 1"),
        (reference, {"kv_caches": "q8_0", "chunks": 0}, "at least 1"),
    ]:
        with pytest.raises(tryouts.UsageError, match=words):
            tryouts.drift(reference, quant, "notes.txt", **options)
