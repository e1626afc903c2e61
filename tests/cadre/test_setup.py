import json
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from homes import home, pi_command  # noqa: F401
from hypothesis import given, strategies as st
from scripted import llama_props

import tryouts
from tryouts import Candidate, ServerError, Settings, Unavailable, UsageError
from tryouts.cadre.config import DEFAULT_LARGE, DEFAULT_SMALL, config_path, load_user_config
from tryouts.cadre.setup.json_file import JsonFile
from tryouts.cli.commands.setup import setup_command as command

SETTINGS = '\ufeff{\r\n\t"theme": "dünkel",\r\n\t"packages": ["npm:pi-web-access"],\r\n\t"big": 1.50e3\r\n}'
MODELS = """{
  // Mine.
  "providers": {
    "ollama": {"baseUrl": "http://127.0.0.1:1/v1", "apiKey": "s3cret", "models": [{"id": "a"},]}, // at home
  },
}
"""


@pytest.fixture
def setup(home):  # noqa: F811
    return lambda *words, input="": (
        CliRunner().invoke(command, [*map(str, words)], input, catch_exceptions=False).output
    )


@pytest.fixture
def agent(home):  # noqa: F811
    (folder := home / "pi").mkdir()
    (folder / "settings.json").write_bytes(SETTINGS.encode())
    (folder / "models.json").write_text(MODELS)
    return folder


def sources():
    config = load_user_config()
    return config.large.source, config.small.source if config.small else ""


def files(folder, *, stamped=False):
    return {
        path: (path.read_bytes(), stamped and path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()
    }


def test_setup_adds_only_ours_and_a_second_run_changes_nothing(setup, agent):
    setup("--yes")
    once = files(agent.parent, stamped=True)

    assert "already set up" in setup("--yes")
    assert files(agent.parent, stamped=True) == once
    assert (load_user_config().large, load_user_config().small) == (DEFAULT_LARGE, DEFAULT_SMALL)
    ours = json.dumps(str(agent / "tryouts.js"))
    assert (agent / "settings.json").read_bytes().decode() == SETTINGS.replace('access"', f'access",\r\n\t{ours}')
    models = (agent / "models.json").read_text()
    assert set(MODELS.splitlines()) <= set(models.splitlines())
    assert (
        JsonFile.read(agent / "models.json").get("providers", dict)["tryouts"]["baseUrl"] == "http://127.0.0.1:8090/v1"
    )
    assert (agent / "models.json.before-tryouts").read_text() == MODELS


def test_a_dry_run_writes_nothing_and_shows_no_key(setup, agent):
    (agent / "models.json").write_text('{"providers": {"mine": {"apiKey": "s3cret"}}}')
    before = sorted(agent.parent.rglob("*")), files(agent.parent)

    shown = setup("--dry-run", "--port", 9001)

    assert f"Change {agent / 'models.json'}" in shown
    assert "http://127.0.0.1:9001/v1" in shown and "s3cret" not in shown
    assert (sorted(agent.parent.rglob("*")), files(agent.parent)) == before


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("pi/settings.json", b'{"theme": '),
        ("pi/settings.json", b'{"packages": "one"}'),
        ("pi/models.json", b"[]"),
        ("pi/tryouts.js", b"// The user's own."),
        ("pi/models.json", '{"providers": {}}'.encode("utf-16")),
        ("config/tryouts/cadre.toml", b"slots = "),
    ],
)
def test_a_file_that_cannot_be_parsed_stops_it_before_any_change(setup, home, name, content):  # noqa: F811
    (home / name).parent.mkdir(parents=True)
    (home / name).write_bytes(content)

    with pytest.raises(UsageError, match=Path(name).name):
        setup("--yes")
    assert files(home) == {home / name: (content, False)}


def test_undo_restores_every_byte_after_several_setups(setup, agent):
    before = files(agent)
    setup("--yes")
    setup("--yes", "--port", 9001)

    setup("--undo")

    assert files(agent) == before
    assert "nothing to undo" in setup("--undo")


def test_undo_keeps_what_the_user_has_changed_since(setup, agent):
    setup("--yes")
    for name, old in (("settings.json", "dünkel"), ("models.json", "Mine")):
        (agent / name).write_bytes((agent / name).read_bytes().replace(old.encode(), b"new"))

    setup("--undo")

    assert (agent / "settings.json").read_bytes().decode() == SETTINGS.replace("dünkel", "new")
    assert (agent / "models.json").read_text() == MODELS.replace("Mine", "new")


def test_undo_keeps_the_users_settings_when_the_backups_have_been_deleted(setup, agent):
    before = files(agent)
    setup("--yes")
    for backup in agent.glob("*.before-tryouts"):
        backup.unlink()

    setup("--undo")

    assert files(agent) == before


def test_undo_leaves_no_file_where_there_was_none(setup, home):  # noqa: F811
    setup("--yes")
    setup("--yes", "--port", 9001)
    setup("--undo")

    assert not files(home / "pi")


def test_what_the_user_adds_to_our_provider_stays(setup, agent):
    setup("--yes")
    (path := agent / "models.json").write_text(path.read_text().replace('"id": "cadre",', '"id": "cadre", "mine": 1,'))

    setup("--yes", "--context", 9000)

    (model,) = JsonFile.read(path).get("providers", dict)["tryouts"]["models"]
    assert (model["mine"], model["contextWindow"]) == (1, 9000)


def test_links_and_permissions_are_kept(setup, agent, tmp_path):
    (agent / "models.json").replace(real := tmp_path / "dotfiles.json").chmod(0o640)
    (agent / "models.json").symlink_to(real)

    setup("--yes")

    assert (agent / "models.json").is_symlink() and "tryouts" in real.read_text()
    assert {path.stat().st_mode & 0o777 for path in (real, agent / "models.json.before-tryouts")} == {0o640}


_VALUES = st.recursive(
    st.none() | st.integers() | st.text('a/",}]\\é'),
    lambda inner: st.lists(inner) | st.dictionaries(st.text('a"/'), inner),
    max_leaves=6,
)


@given(
    st.dictionaries(st.text("ab,"), _VALUES), _VALUES, st.sampled_from([None, 2, "\t"]), st.sampled_from(["", " // ,}"])
)
def test_an_entry_goes_in_and_out_and_the_others_stay(others, value, indent, comment):
    text = json.dumps({"providers": others, "z": 1}, indent=indent).replace("\n", f"{comment}\n")

    added = JsonFile(Path("models.json"), text).with_entry("providers", "ours", value)
    removed = added.without_entry("providers", "ours")

    assert added.get("providers", dict) == others | {"ours": value}
    assert removed.get("providers", dict) == others
    assert removed.text.split() == text.split() or not others
    for key in others:
        assert added.without_entry("providers", key).get("providers", dict).keys() == others.keys() - {key} | {"ours"}


@pytest.mark.parametrize(
    ("words", "large", "small"),
    [
        ("--profile large", DEFAULT_LARGE.source, ""),
        ("--profile small", DEFAULT_SMALL.source, ""),
        ("--model org/repo:Q8_0", "hf:org/repo:Q8_0", ""),
        ("--large org/big --small mine.gguf", "hf:org/big", "HERE/mine.gguf"),
        ("--runtime ollama", "ollama:hf.co/XHToken/Spark-X2.6-4B-GGUF:Q4_K_M", "ollama:lfm3:latest"),
    ],
)
def test_profiles_name_their_models_so_that_any_folder_finds_them(setup, tmp_path, words, large, small):
    (tmp_path / "mine.gguf").touch()
    setup("--yes", *words.split())

    assert sources() == (large, small.replace("HERE", str(tmp_path)))
    assert "already set up" in setup("--yes", *words.split())


def test_the_wizard_asks_again_after_a_wrong_answer_and_needs_a_yes(setup, home):  # noqa: F811
    answers = ["", "two", "missing.gguf", "org/big", "", "org/ranker", "0", "2", "65536"]
    with pytest.raises(UsageError, match="--yes"):
        setup()
    assert "Nothing was changed" in setup(input="\n".join([*answers, "no", ""]))
    assert not files(home)

    shown = setup(input="\n".join([*answers, "", ""]))

    assert "There is no file missing.gguf" in shown
    assert load_user_config().large == Candidate(source="hf:org/big", settings=Settings(slots=2, context=65536))
    assert (load_user_config().small.settings, load_user_config().reranker.source) == (
        Settings(slots=2, context=16384),
        "hf:org/ranker",
    )
    assert "already set up" in setup(input="\n" * 9)


def test_it_proposes_the_best_model_and_the_best_much_smaller_one(setup, scripted, table):
    def model(name, right, gigabytes):
        listing = {"/v1/models": {"data": [{"id": name, "meta": {"size": gigabytes << 30}}]}}
        reply = lambda request: "yes" if int(request["messages"][-1]["content"].split()[0]) < right else "no"  # noqa: E731
        return scripted(reply, routes=llama_props() | listing).url

    setup("--yes")
    urls = [model("close", 9, 8), model("best", 10, 8), model("tiny", 2, 1), model("light", 6, 2)]
    sampling = Settings(temperature=0.6, extra={"top_k": 20}, max_tokens=9, exact=True)
    candidates = [Candidate(source=url, settings=sampling if url == urls[1] else Settings()) for url in urls]
    tryouts.run(candidates, [table([(f"{n} is it?", "yes") for n in range(10)])])

    assert "--winners" in setup("--yes") and load_user_config().large == DEFAULT_LARGE
    assert "may be chance" in setup("--yes", "--winners")
    assert sources() == (urls[1], urls[3])
    assert load_user_config().large.settings == Settings(temperature=0.6, extra={"top_k": 20}, context=32768, slots=4)
    assert load_user_config().small.settings.temperature is None
    assert "already set up" in setup(input="\n" * 9)


def test_a_winner_whose_url_has_since_served_another_model_is_not_proposed(setup, scripted, table):
    server, questions = scripted("yes", models=["good"]), table([(f"{n}?", "yes") for n in range(4)])
    tryouts.run([server.url], [questions])
    server.respond, server.routes["/v1/models"] = "no", {"data": [{"id": "poor"}]}
    tryouts.run([server.url], [questions])

    assert "good" not in setup("--dry-run")


def test_a_name_from_tryouts_toml_brings_its_settings_and_a_new_model_drops_them(setup):
    Path("lora.gguf").touch()
    Path("tryouts.toml").write_text(
        '[candidates.mine]\nsource = "hf:a/b"\ntop_p = 0.9\nserver_args = ["--lora", "lora.gguf"]'
    )

    setup("--yes", "--model", "mine", "--context", 9000)
    arguments = ("--lora", str(Path("lora.gguf").absolute()))
    assert load_user_config().large.settings == Settings(top_p=0.9, server_args=arguments, context=9000, slots=4)
    edited = config_path().read_text() + "# Mine.\n"
    config_path().write_text(edited)
    assert "already set up" in setup("--yes")

    setup("--yes", "--model", "a/c")
    assert load_user_config().large.settings == Settings(context=9000, slots=4)
    assert config_path().with_suffix(".toml.before-tryouts").read_text() == edited


_DOCKER = """\
import json, pathlib, sys
words, container = sys.argv[1:], pathlib.Path(__file__).with_name("container.json")
if words[0] == "run":
    assert not container.exists()
    container.write_text(json.dumps(words))
elif words[0] == "rm":
    container.unlink()
elif container.exists():
    print(next(word for word in json.loads(container.read_text()) if ".port=" in word).partition("=")[2])
"""


def test_searxng_is_set_up_on_loopback_and_torn_down_by_a_stub_docker(setup, home, scripted, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unavailable, match="Docker"):
        setup("searxng")
    (tmp_path / "docker").write_text(f"#!{sys.executable} -S\n{_DOCKER}")
    (tmp_path / "docker").chmod(0o755)
    url = scripted(routes={"/healthz": "OK"}).url.removesuffix("/v1")
    container, settings = tmp_path / "container.json", home / "config/tryouts/searxng/settings.yml"

    assert f'"searxngBaseUrl": "{url}"' in setup("searxng", "--port", url.rpartition(":")[2])
    assert str(home / "pi/web-search.json") in setup("searxng")
    started = container.stat().st_mtime_ns
    assert f"{url.removeprefix('http://')}:8080" in json.loads(container.read_text())
    assert "formats: [html, json]" in settings.read_text()
    assert url in setup("searxng") and container.stat().st_mtime_ns == started
    assert url in setup("searxng", "--status")

    setup("searxng", "--teardown")
    assert not container.exists() and settings.exists()
    with pytest.raises(ServerError, match="not set up"):
        setup("searxng", "--status")
    setup("searxng", "--teardown", "--purge")
    assert not settings.parent.exists()


def test_setup_prints_how_each_agent_uses_the_cadre(setup, agent):
    shown = setup("--yes", "--port", 8123, "--context", 10000)
    codex = setup("agents", "codex")

    assert all(f"# {name} " in shown for name in ("opencode", "codex", "claude", "aider", "mini-swe-agent"))
    assert "ANTHROPIC_BASE_URL=http://127.0.0.1:8123 " in shown and "tryouts setup --context 16384" in shown
    assert codex in shown and 'base_url = "http://127.0.0.1:8123/v1"' in codex and "window = 10000" in codex
    assert "127.0.0.1:8124/v1" in setup("agents", "aider", "--port", 8124)
    with pytest.raises(UsageError, match="Did you mean codex"):
        setup("agents", "codx")
