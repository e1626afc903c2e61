import json
import os
import shutil
import sys
import zipfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from hub import model_hub
from pictures import draw_receipt, images_in, opened
from PIL import Image
from scripted import llama_props

import tryouts
from tryouts.cluster.task_archive import pack, unpack
from tryouts.models.files.projectors import choose_projector
from tryouts.util.images import as_data_url

ASKED = "What is the total on this receipt? Reply with the number alone."
HEADER = ("prompt", "expected", "image")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files and scripts")


@pytest.fixture
def receipts(table):
    """A table in a folder of its own, whose two rows differ only in their images."""
    for name in ("tea", "jam"):
        draw_receipt(f"work/scans/{name}.png", {name: 4.5})
    return table([(ASKED, "4.50", "scans/tea.png"), (ASKED, "4.50", r"scans\jam.png")], "work/receipts.csv", HEADER)


def contents(folder):
    return sorted(path.read_bytes() for path in Path(folder).glob("*"))


def test_a_column_of_images_is_sent_and_each_is_stored_once(scripted, receipts):
    server = scripted("4.50", models=["a", "b"])
    tryouts.run([f"{server.url}#a", f"{server.url}#b"], [receipts], repeats=2)

    assert sorted({image for request in server.requests for image in images_in(request)}) == contents("work/scans")
    assert server.requests[0]["messages"][0]["content"][1] == {"type": "text", "text": ASKED}
    assert contents(".tryouts/images") == contents("work/scans")
    assert b"base64" not in Path(".tryouts/results.sqlite").read_bytes()
    assert sorted({Path(path).read_bytes() for row in tryouts.rows() for path in row.images}) == contents("work/scans")
    tea, jam = tryouts.Catalog().load(str(receipts)).cases
    assert tea.question_hash() != jam.question_hash()


def test_failures_and_exports_name_the_stored_file(cli, scripted, receipts):
    tryouts.run([scripted("9.99").url], [receipts])
    name = next(Path(".tryouts/images").iterdir()).name
    for command in (["failures"], *(["export", "--format", format] for format in ("jsonl", "csv", "markdown"))):
        assert cli(*command).stdout.count(name) == 1


def test_a_task_is_shown_with_the_files_that_it_names(cli, receipts):
    assert str(Path("scans/jam.png")) in cli("tasks", "show", receipts).stdout


def test_an_image_in_a_log_is_sent_with_every_turn_and_kept_once(scripted):
    draw_receipt("tea.png", {"tea": 4.5})
    picture = {"type": "image_url", "image_url": {"url": as_data_url(content := Path("tea.png").read_bytes())}}
    turns = [("user", [picture]), ("assistant", "4.50"), ("user", "And twice that?"), ("assistant", "9.00")]
    Path("log.jsonl").write_text(json.dumps({"messages": [{"role": role, "content": said} for role, said in turns]}))
    server = scripted("4.50")
    tryouts.run([server.url], ["log.jsonl"])
    tryouts.import_results(tryouts.bundle(own_text=True).path, "theirs")

    assert [request["messages"][0]["content"] for request in server.requests] == [[picture]] * 2
    for store in (".tryouts", "theirs"):
        assert contents(f"{store}/images") == [content]
        assert b"base64" not in Path(store, "results.sqlite").read_bytes()
        assert [Path(path).read_bytes() for row in tryouts.rows(store) for path in row.all_images] == [content] * 2


def test_only_a_changed_image_is_asked_again(scripted, receipts):
    server = scripted("4.50")
    tryouts.run([server.url], [receipts])
    draw_receipt("work/scans/jam.png", {"more jam": 4.5})
    tryouts.run([server.url], [receipts])

    assert [images_in(request) for request in server.requests].count([Path("work/scans/jam.png").read_bytes()]) == 1
    assert sum(not row.retired for row in tryouts.rows()) == 2


@pytest.mark.parametrize("cell", ["a.png|b,c.png", '["a.png", "b,c.png"]', "a.png\nb,c.png", "['a.png', 'b,c.png']"])
def test_a_cell_may_list_images(table, cell):
    draw_receipt("a.png", {"a": 1}), draw_receipt("b,c.png", {"b": 1})
    [case] = tryouts.Catalog().load(str(table([(ASKED, "1", cell)], header=HEADER))).cases
    assert len({*case.images}) == 2


def test_what_a_server_might_misread_is_sent_upright_as_png_or_jpeg(scripted, table):
    (exif := Image.Exif())[0x0112] = 6
    draw_receipt("turned.jpg", {"tea": 1}, exif=exif), draw_receipt("new.webp", {"tea": 1})
    server = scripted("1")
    tryouts.run([server.url], [table([(ASKED, "1", "turned.jpg; new.webp")], header=HEADER)])

    sent = [(picture.format, picture.size) for picture in map(opened, images_in(server.requests[0]))]
    assert sent == [("JPEG", (244, 420)), ("PNG", (420, 244))]


@posix_only
@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("secret.png", "not a PNG"),
        ("link.png", "not a PNG"),
        ("cut.png", "damaged"),
        ("pipe.png", "no such file"),
        ("gone.png", "no such file"),
        ("huge.png", "over 32 MB"),
        ("wide.png", "pixels"),
        ("https://images.invalid/a.png", "not a local file"),
    ],
)
def test_a_table_can_send_nothing_but_an_image(table, cell, cause):
    Path("secret.png").write_text("PASSWORD=1")
    Path("link.png").symlink_to("secret.png")
    os.mkfifo("pipe.png")
    Path("huge.png").touch(), os.truncate("huge.png", 33 << 20)
    draw_receipt("cut.png", {"tea": 1}), os.truncate("cut.png", 500)
    Image.new("1", (12_000, 12_000) if cell == "wide.png" else (1, 1)).save("wide.png")
    with pytest.raises(tryouts.UsageError, match=f"line 2: .*{cause}"):
        tryouts.Catalog().load(str(table([(ASKED, "1", cell)], header=HEADER)))


def test_a_model_that_cannot_see_gets_no_case_and_no_score(cli, scripted, table):
    draw_receipt("tea.png", {"tea": 1})
    rows = [*((f"What is {n} + 0?", n, "") for n in range(30)), (ASKED, "1", "tea.png")]
    server = scripted("1", routes=llama_props(modalities={"vision": False}))
    done = cli("run", server.url, "--backend", "llama.cpp", "--tasks", table(rows, header=HEADER), code=1)

    assert "this model cannot see" in " ".join((done.stdout + done.stderr).split())
    assert server.requests == list(tryouts.rows()) == []


def test_images_are_shared_only_when_asked_for_and_without_metadata(scripted, receipts, table):
    (exif := Image.Exif())[0x013B] = "Ada Lovelace"
    draw_receipt("photo.jpg", {"tea": 1}, exif=exif)
    photos = table([(ASKED, "1", "photo.jpg"), ("Again?", "1", "photo.jpg")], header=HEADER)
    tryouts.run([scripted("4.50").url], [receipts, photos])

    def bundled(**options):
        return json.loads(zipfile.ZipFile(tryouts.bundle(**options).path).read("results.json")).get("images", {})

    assert (len(bundled()), len(bundled(own_text=True))) == (0, 3)
    tryouts.import_results("tryouts-bundle.zip", "theirs")
    received = {Path(path).read_bytes() for row in tryouts.rows("theirs") for path in row.images}
    [photo] = received - {*contents("work/scans")}
    assert (len(received), opened(photo).size, b"Lovelace" in photo) == (3, (420, 244), False)

    tryouts.import_results(".tryouts", "copy")
    assert contents("copy/images") == contents(".tryouts/images")


@posix_only
def test_another_store_cannot_pass_a_file_off_as_its_image(cli, scripted, receipts):
    tryouts.run([scripted("4.50").url], [receipts], store="theirs")
    draw_receipt("private.png", {"private": 1})
    for path in Path("theirs/images").iterdir():
        path.unlink(), path.symlink_to(Path("private.png").absolute())
    cli("import", "theirs")
    assert (len(list(tryouts.rows())), contents(".tryouts/images")) == (2, [])


def test_workers_get_a_table_with_its_images(receipts, table):
    task = tryouts.Catalog().load(str(receipts))
    ref, archive = pack(task)
    shutil.rmtree("work/scans")
    with ExitStack() as stack:
        assert unpack(ref, archive, stack).cases == task.cases
    assert sorted(archive) == ["receipts.csv", "scans/jam.png", "scans/tea.png"]

    draw_receipt("outside.png", {"outside": 1})
    with pytest.raises(tryouts.UsageError, match="only the images inside"):
        pack(tryouts.Catalog().load(str(table([(ASKED, "1", "../outside.png")], "work/other.csv", HEADER))))


@pytest.mark.parametrize(
    ("others", "chosen"),
    [
        ("mmproj-gemma-3-4b-it-Q8_0 mmproj-gemma-3-4b-it-f16 mmproj-gemma-3-12b-it-f16", "mmproj-gemma-3-4b-it-f16"),
        ("gemma-3-4b-it.mmproj-Q8_0 qwen-Q8_0 mmproj-F16", "gemma-3-4b-it.mmproj-Q8_0"),
        ("gemma-3-4b-it-BF16-00001-of-00002 mmproj-F32 mmproj-model-f16", "mmproj-model-f16"),
        ("qwen-Q8_0 mmproj-F16", None),
        ("mmproj-qwen-F16", None),
        ("", None),
    ],
)
def test_a_projector_is_taken_only_if_it_is_clearly_the_model_s_own(others, chosen):
    model, *names = (f"{name}.gguf" for name in ("gemma-3-4b-it-UD-Q4_K_XL", *others.split()))
    assert choose_projector(model, [model, *names]) == (chosen and f"{chosen}.gguf")


@pytest.fixture
def stand_in(monkeypatch, refserver_script):
    """Put a llama-server on the PATH that sees if it is given a projector."""
    Path("bin").mkdir()
    script = refserver_script.with_name("stand_in.py")
    Path("bin/llama-server").write_text(f'#!/bin/sh\nexec "{sys.executable}" "{script}" "$@"\n')
    Path("bin/llama-server").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    for name in ("eye-Q4_0.gguf", "mmproj-eye-F16.gguf"):
        Path(name).write_text(name)


@posix_only
def test_a_projector_keeps_results_apart_only_if_another_has_answered(stand_in, receipts, table):
    def fingerprints_after(task):
        tryouts.run(["eye-Q4_0.gguf"], [task])
        return {(row.task, row.fingerprint) for row in tryouts.rows()}

    sums = table([("What is 1 plus 1?", 2)], "sums.csv")
    [(_, first)] = fingerprints_after(sums)
    assert fingerprints_after(receipts) == {("sums", first), ("receipts", first)}
    Path("mmproj-eye-F16.gguf").write_text("another")
    assert len(fingerprints_after(table([("What is 1 plus 2?", 3)], "sums.csv"))) == 2
    [(task, _)] = fingerprints_after(receipts) - {("sums", first), ("receipts", first)}
    assert task == "receipts"


@posix_only
def test_the_hub_s_projector_is_downloaded_only_for_images(cli, stand_in, receipts, table):
    with model_hub("org/eye-GGUF", {path.name: path for path in Path().glob("*.gguf")}) as url:
        environment = os.environ | {"HF_ENDPOINT": url, "HF_HOME": "hub", "HF_HUB_DISABLE_XET": "1"}
        environment.pop("HF_HUB_CACHE", None)
        for task, downloaded in ((table([("What is 1 plus 1?", 2)]), 1), (receipts, 2)):
            cli("run", "hf:org/eye-GGUF:Q4_0", "--tasks", task, env=environment)
            assert len(list(Path("hub").rglob("*.gguf"))) == downloaded
    cli("run", "hf:org/eye-GGUF:Q4_0", "--tasks", receipts, "--fresh", env=environment | {"HF_HUB_OFFLINE": "1"})


@pytest.mark.slow
def test_smolvlm_reads_receipts(llama_cpp, table):
    """TRYOUTS_SMOLVLM may name a GGUF of it, converted by llama.cpp, with its projector beside it."""
    model = os.environ.get("TRYOUTS_SMOLVLM", "hf:ggml-org/SmolVLM-256M-Instruct-GGUF:Q8_0")
    bought = {"a.png": {"Tea": 3.2, "Bread": 2.15}, "b.webp": {"Soap": 11.0, "Rice": 6.75, "Jam": 4.09}}
    rows = [(ASKED, draw_receipt(name, items), name) for name, items in bought.items()]
    result = tryouts.run([model], [table(rows, header=HEADER)], settings=tryouts.Settings(temperature=0, max_tokens=20))
    if "Could not download" in str(result):
        pytest.skip("SmolVLM cannot be downloaded")

    assert sorted((row.expected, row.score) for row in tryouts.rows()) == [("21.84", 1), ("5.35", 1)]
