import gzip
import io
import json
import os
from types import SimpleNamespace

import pytest
from arro3.core import Array, DataType, Table, list_array
from arro3.io import write_parquet
from hub import COMMIT, serving_hub
from huggingface_hub.errors import GatedRepoError

import tryouts

GSM8K = "openai/gsm8k/main/test-00000-of-00001.parquet"


def column(values):
    if isinstance(values[0], list):
        offsets = [sum(map(len, values[:end])) for end in range(len(values) + 1)]
        return list_array(Array(offsets, DataType.int32()), column([item for each in values for item in each]))
    return Array(values, DataType.string() if isinstance(values[0], str) else DataType.int64())


def parquet(*rows):
    write_parquet(
        Table.from_pydict({name: column([row[name] for row in rows]) for name in rows[0]}), file := io.BytesIO()
    )
    return file.getvalue()


@pytest.fixture
def hub(tmp_path):
    """A stand-in for the Hub. `files` holds the bytes at each REPO/PATH, and `env` points a command at it."""
    files = {}

    def body_at(path):
        repo, _, rest = path.removeprefix("/datasets/").partition("/resolve/")
        return files.get(f"{repo}/{rest.partition('/')[2]}", b"")

    with serving_hub(body_at) as url:
        places = {"HF_HOME": str(tmp_path / "hf"), "TRYOUTS_CACHE": str(tmp_path / "cache"), "TRYOUTS_DATA": ""}
        yield SimpleNamespace(files=files, env=os.environ | places | {"HF_ENDPOINT": url, "NO_PROXY": "127.0.0.1"})


def test_a_data_set_is_downloaded_once_and_its_revision_is_exported(hub, cli, scripted):
    hub.files[GSM8K] = parquet({"question": "What is 600 + 600?", "answer": "Add.\n#### 1,200"})
    cli("tasks", "prepare", "gsm8k", env=hub.env)
    hub.files.clear()

    cli("run", scripted("1200").url, "--tasks", "gsm8k", env=hub.env)

    row = json.loads(cli("export", "--format", "jsonl").stdout)
    assert (row["case"], row["score"], row["origin"]) == ("0", 1, f"openai/gsm8k@{COMMIT}")


def test_every_benchmark_reads_the_files_that_the_hub_serves(hub, cli, shared):
    def rows(name):
        data = (shared / "datasets" / name).read_bytes()
        return [json.loads(line) for line in (gzip.decompress(data) if name.endswith(".gz") else data).splitlines()]

    bfcl = shared / "datasets/bfcl/v3"
    padded = [
        row | {"kwargs": [{"letter": None} | each for each in row["kwargs"]]} for row in rows("ifeval/input_data.jsonl")
    ]
    hub.files |= {
        "TIGER-Lab/MMLU-Pro/data/test-00000-of-00001.parquet": parquet(*rows("mmlu_pro/test.jsonl.gz")[:50]),
        "openai/openai_humaneval/openai_humaneval/test-00000-of-00001.parquet": parquet(
            *rows("humaneval/HumanEval.jsonl.gz")
        ),
        "HuggingFaceH4/aime_2024/data/train-00000-of-00001.parquet": parquet(*rows("aime/aime_2024.jsonl")),
        "math-ai/aime25/test.jsonl": b'{"problem": "What is 7 * 10?", "answer": 70, "id": "0"}\n',
        "google/IFEval/ifeval_input_data.jsonl": "\n".join(map(json.dumps, padded)).encode(),
    }
    for path in bfcl.rglob("*.json"):
        hub.files[f"gorilla-llm/Berkeley-Function-Calling-Leaderboard/{path.relative_to(bfcl).as_posix()}"] = (
            path.read_bytes()
        )

    done = cli("tasks", "verify", "mmlu-pro", "aime", "ifeval", "--limit", 3, env=hub.env)
    shown = [cli("tasks", "show", task, "--json", env=hub.env) for task in ("bfcl", "humaneval")]

    assert done.stdout.count(": ok") == 3
    assert {"simple_0", "HumanEval/0"} <= {case["id"] for each in shown for case in json.loads(each.stdout)["cases"]}


def test_a_failed_download_names_the_remedy_and_is_not_kept(hub, cli):
    hub.files[GSM8K] = b"<html>Sign in to this network</html>"
    assert "TRYOUTS_DATA" in cli("tasks", "prepare", "gsm8k", env=hub.env, code=1).stderr

    hub.files[GSM8K] = parquet({"question": "What is 1 + 1?", "answer": "#### 2"})
    assert "ready" in cli("tasks", "prepare", "gsm8k", env=hub.env).stdout


def test_a_gated_data_set_asks_for_a_token_once(tmp_path, monkeypatch):
    tokens = []

    def refuse(*_, **__):
        tokens.append(os.environ.get("HF_TOKEN"))
        raise GatedRepoError("gated", response=SimpleNamespace(headers={}, request=None))

    for name, value in {"TRYOUTS_CACHE": str(tmp_path), "TRYOUTS_DATA": "", "HF_TOKEN": ""}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    monkeypatch.setattr("getpass.getpass", lambda _: "hf_madeUp")
    for stream in ("stdin", "stderr"):
        monkeypatch.setattr(f"sys.{stream}", SimpleNamespace(isatty=lambda: True, write=len, flush=lambda: None))

    with pytest.raises(tryouts.Unavailable, match="Accept its terms"):
        tryouts.Catalog().load("gsm8k")
    assert tokens == ["", "hf_madeUp"]


def test_a_compressed_copy_is_held_to_the_limit_on_files(tmp_path, monkeypatch):
    monkeypatch.setenv("TRYOUTS_DATA", ".")
    monkeypatch.setattr("tryouts.util.text.MAX_FILE_BYTES", 1 << 20)
    (tmp_path / "gsm8k").mkdir()
    (tmp_path / "gsm8k/test.jsonl.gz").write_bytes(gzip.compress(b"\n" * (3 << 20)))

    with pytest.raises(tryouts.UsageError, match="more than 1 MB"):
        tryouts.Catalog().load("gsm8k")


@pytest.mark.parametrize(
    ("folder", "text", "complaint"),
    [
        ("absent", None, "not a folder"),
        (".", None, "holds no gsm8k/test.jsonl"),
        (".", '{"question": "?"}', "`answer`"),
    ],
)
def test_a_faulty_offline_folder_is_explained(tmp_path, monkeypatch, folder, text, complaint):
    monkeypatch.setenv("TRYOUTS_DATA", folder)
    if text:
        (tmp_path / "gsm8k").mkdir()
        (tmp_path / "gsm8k/test.jsonl").write_text(text)

    with pytest.raises(tryouts.TryoutsError, match=complaint):
        tryouts.Catalog().load("gsm8k")
