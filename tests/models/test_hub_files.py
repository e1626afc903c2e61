"""Which of a repository's files a quant names."""

import pytest

from tryouts.models import hub

FILES = [
    *(f"{helper}-m-BF16.gguf" for helper in ("mtp", "eagle3", "dflash", "dspark", "mmproj")),
    *("MTP/m-BF16.gguf", "m-MTP-BF16.gguf", "imatrix_unsloth.gguf", "README.md"),
    *(f"BF16/m-BF16-0000{n}-of-00002.gguf" for n in (2, 1)),
    *("m-UD-Q4_K_XL.gguf", "m-UD-Q6_K.gguf", "m-long-name-Q6_K.gguf", "m-MTP-Q2_K.gguf", "mtp-m-Q8_0.gguf"),
]


@pytest.fixture(autouse=True)
def _repository(monkeypatch, tmp_path):
    monkeypatch.setattr(hub, "list_files", lambda _: FILES)
    monkeypatch.setattr(hub, "download", lambda *_: tmp_path)


@pytest.mark.parametrize(
    ("quant", "file"),
    [
        ("BF16", "BF16/m-BF16-00001-of-00002.gguf"),
        ("q4_k_xl", "m-UD-Q4_K_XL.gguf"),
        ("UD-Q6_K", "m-UD-Q6_K.gguf"),
        ("Q6_K", "m-long-name-Q6_K.gguf"),
        ("Q2_K", "m-MTP-Q2_K.gguf"),
        ("mtp-m-Q8_0.gguf", "mtp-m-Q8_0.gguf"),
    ],
)
def test_a_quant_names_the_model_and_not_its_draft(quant, file, tmp_path):
    assert hub.download_gguf("org/made-up", quant) == tmp_path / file


def test_a_quant_that_only_a_draft_has_is_not_offered():
    with pytest.raises(hub.UsageError, match=r"no Q8_0.* one of: BF16, Q2_K, Q6_K, UD-Q4_K_XL, UD-Q6_K\."):
        hub.download_gguf("org/made-up", "Q8_0")
