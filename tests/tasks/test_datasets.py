import gzip
import io
import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from arro3.core import Array, DataType, Table, list_array
from arro3.io import write_parquet
from hub import COMMIT, serving_hub
from huggingface_hub.errors import GatedRepoError

import tryouts
from tryouts.tasks.tables.hub import choose_files

GSM8K = "openai/gsm8k/main/test-00000-of-00001.parquet"


def column(values):
    if isinstance(values[0], list):
        offsets = [sum(map(len, values[:end])) for end in range(len(values) + 1)]
        return list_array(Array(offsets, DataType.int32()), column([item for each in values for item in each]))
    return Array(values, DataType.string() if isinstance(values[0], str) else DataType.int64())


def parquet(*rows, metadata=None):
    columns = {name: column([row[name] for row in rows]) for name in rows[0]}
    write_parquet(Table.from_pydict(columns, metadata=metadata), file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def hub(tmp_path):
    """A stand-in for the Hub. `files` holds the bytes at each REPO/PATH, and `env` points a command at it."""
    files = {}

    def body_at(path):
        if "/tree/" in path:
            repo = path.removeprefix("/api/datasets/").partition("/tree/")[0]
            names = [name.removeprefix(f"{repo}/") for name in files if name.startswith(f"{repo}/")]
            return json.dumps([{"type": "file", "path": name, "size": 1, "oid": COMMIT} for name in names]).encode()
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


def test_any_data_set_is_a_table_that_is_downloaded_once(hub, cli, scripted):
    for name in (
        "easy/test-00000-of-00002",
        "easy/test-00001-of-00002",
        "easy/train-00000-of-00001",
        "hard/dev-00000-of-00001",
    ):
        hub.files[f"ida/bees/{name}.parquet"] = parquet({"ask": f"Is it {name}?", "choices": ["x", "y"], "answer": 0})

    assert "easy, hard. Say hf:ida/bees:config=" in cli("tasks", "show", "hf:ida/bees", code=2, env=hub.env).stderr
    assert "test, train" in cli("tasks", "show", "hf:ida/bees:config=easy,split=dev", code=2, env=hub.env).stderr
    cli("tasks", "prepare", task := "hf:ida/bees:config=easy,prompt=ask", env=hub.env)
    hub.files.clear()
    cli("run", scripted("A").url, "--tasks", task, env=hub.env)

    rows = map(json.loads, cli("export", "--format", "jsonl").stdout.splitlines())
    assert [(row["task"], row["score"]) for row in rows] == [("bees-easy-test", 1)] * 2


@pytest.mark.parametrize(
    ("names", "config", "chosen"),
    [
        (["README.md", "data/train-00000-of-00001.parquet", "data/validation-00000-of-00001-ab12.parquet"], None, 2),
        (["dataset_infos.json", "train.csv", "test.csv", "test.jsonl.gz"], None, 3),
        (["databricks-dolly-15k.jsonl"], None, 0),
        (["gpqa_main.csv", "gpqa_diamond.csv"], "gpqa_diamond", 1),
        (["de/train/0000.parquet", "de/test/0000.parquet", "fr/test/0000.parquet"], "de", 1),
        (["data/law_dev.csv", "data/law_test.csv", "data/art_test.csv"], "law", 1),
    ],
)
def test_a_split_is_found_by_the_names_of_its_files(names, config, chosen):
    assert choose_files("ida/bees", names, config, None)[2] == [names[chosen]]


def test_parquet_is_a_table_whose_classes_go_by_their_names():
    features = {"answer": {"_type": "ClassLabel", "names": ["no", "yes"]}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    (path := Path("q.parquet")).write_bytes(data := parquet({"question": "Is it?", "answer": 1}, metadata=metadata))
    assert [(case.prompt, case.expected) for case in tryouts.Catalog().load(path).cases] == [("Is it?", "yes")]

    for spoilt in (b"", data[:-9], data[:20] + data[-60:]):
        path.write_bytes(spoilt)
        with pytest.raises(tryouts.UsageError, match="cannot be read as Parquet"):
            tryouts.Catalog().load(path)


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
