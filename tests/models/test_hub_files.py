"""Which of a repository's files a quant names."""

import pytest

from tryouts import UsageError
from tryouts.models.files import hub_ggufs as hub
from tryouts.models.files.quants import quants_among

FILES = [
    *(f"{helper}-m-BF16.gguf" for helper in ("mtp", "eagle3", "dflash", "dspark", "mmproj")),
    *(
        "MTP/m-BF16.gguf",
        "m-MTP-BF16.gguf",
        "imatrix_unsloth.gguf",
        "m.imatrix.gguf",
        "README.md",
        "m-Q3_K-00001-of-00002.gguf",
    ),
    *(f"BF16/m-BF16-0000{n}-of-00002.gguf" for n in (2, 1)),
    *("m-UD-Q4_K_XL.gguf", "m-UD-Q6_K.gguf", "m-long-name-Q6_K.gguf", "m-MTP-Q2_K.gguf", "mtp-m-Q8_0.gguf"),
]


@pytest.fixture(autouse=True)
def _repository(monkeypatch, tmp_path):
    monkeypatch.setattr(hub, "list_files", lambda _: {name: 100 - len(name) for name in FILES})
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
    with pytest.raises(UsageError, match=r"no Q8_0.* one of: BF16, Q2_K, Q3_K, Q6_K, UD-Q4_K_XL, UD-Q6_K\."):
        hub.download_gguf("org/made-up", "Q8_0")


def test_a_repositorys_whole_models_are_listed_by_size_under_labels_that_name_them(tmp_path):
    quants = quants_among(hub.list_ggufs("org/made-up"))

    assert [(quant.label, quant.size) for quant in quants] == [
        *(("Q6_K", 79), ("UD-Q4_K_XL", 83), ("Q2_K", 85), ("m-MTP-BF16.gguf", 85), ("UD-Q6_K", 86), ("BF16", 138))
    ]
    assert all(hub.download_gguf("org/made-up", q.label) == tmp_path / next(iter(q.files)) for q in quants)
