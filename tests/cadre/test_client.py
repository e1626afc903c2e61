import asyncio
import re
from urllib.parse import urlsplit

import pytest
from aiohttp import web
from cadres import cadre  # noqa: F401
from scripted import Scripted, llama_props

from tryouts import CadreClient, Candidate, ServerError, Settings, UsageError, scan_symbols, slice_function
from tryouts.cadre.background import holding
from tryouts.models.candidates import resolve

BOOK = {
    "type": "object",
    "properties": {
        "title": {"type": "string", "maxLength": 20},
        "authors": {"type": "array", "items": {"$ref": "#/$defs/person"}, "maxItems": 1},
    },
    "required": ["title", "authors"],
    "additionalProperties": False,
    "$defs": {
        "person": {
            "type": "object",
            "properties": {"name": {"type": "string", "maxLength": 20}},
            "required": ["name"],
            "additionalProperties": False,
        }
    },
}


@pytest.fixture
def pair(scripted):
    return [scripted(name, models=[name], routes=llama_props(chat_template="<think>")) for name in ("large", "small")]


def test_the_policies_choose_the_model_and_the_thinking(pair):
    large, small = pair
    client = CadreClient(large.url, small.url)

    def asked(prompt, **options):
        server = {"large": large, "small": small}[model := client.chat(prompt, **options).answer]
        return model, server.requests[-1]["chat_template_kwargs"]["enable_thinking"]

    assert asked("Where is main() defined?") == ("small", False)
    assert asked("Use <= here: a < b", purpose="patch") == ("small", False)
    assert asked("Use <= here: " + "a < b\n" * 1000, purpose="patch") == ("large", False)
    assert asked("Use <= here: a < b", purpose="patch", retry=True) == ("large", True)
    assert asked("Diagnose this crash.") == ("large", True)


def test_it_falls_back_on_whichever_server_is_up_unless_pinned(pair):
    large, small = pair
    large.stop()

    assert CadreClient(large.url, small.url).chat("Plan a migration.").answer == "small"
    with pytest.raises(ServerError, match="The large model: Cannot reach"):
        CadreClient(large.url, small.url, model="large").chat("Plan a migration.")


def test_it_finds_the_members_of_the_running_cadre(cadre):  # noqa: F811
    cadre("from whale", "from minnow")
    assert CadreClient().chat("Where is main() defined?").answer == "from minnow"


@pytest.mark.parametrize(
    ("answer", "words"),
    [((502, {"error": {"message": "It ran out of memory."}}), "out of memory"), (None, "--stop"), ([], "--stop")],
    ids=["failed", "no-such-route", "not-a-status"],
)
def test_a_cadre_that_does_not_hold_a_model_is_a_server_error(scripted, answer, words):
    server = scripted(routes={} if answer is None else {"/cadre/hold": answer})

    with pytest.raises(ServerError, match=words), holding(urlsplit(server.url).port, "large"):
        pass


def test_chat_json_names_the_fields_and_takes_only_a_reply_that_fits(pair):
    large, small = pair
    small.respond, large.respond = '{"title": 7}', '{"title": "Emma", "authors": []}'
    client = CadreClient(large.url, small.url)

    assert client.chat_json("Why this book?", BOOK, purpose="scout") == {"title": "Emma", "authors": []}
    request = small.requests[-1]
    assert request["messages"][-1]["content"].endswith("with these fields: title, authors[].name.")
    assert request["response_format"]["json_schema"]["schema"] == BOOK
    assert request["chat_template_kwargs"] == {"enable_thinking": False}
    with pytest.raises(UsageError, match="schema"):
        client.chat_json("Name a book.", {"type": "book"})


class Completer(Scripted):
    """A llama-server that goes on from each known start. `others` are the alternatives to some tokens."""

    def __init__(self, endings, others):
        self.endings, self.others = endings, others
        super().__init__(routes=llama_props() | {"/apply-template": {"prompt": "<assistant>"}})

    async def _handle(self, http):
        if http.path != "/completion":
            return await super()._handle(http)
        self.requests.append(request := await http.json())
        text = self.endings.get(request["prompt"].removeprefix("<assistant>```python\n"), " ?")
        tokens = [
            {"token": token, "top_logprobs": [{"token": each} for each in (token, *self.others.get(token, ()))]}
            for token in re.findall(r"\):|\s+|\w+|.", text)
        ]
        return web.json_response({"content": text, "stop_type": "word", "completion_probabilities": tokens})


def test_a_condition_that_a_merged_token_closes_early_is_repaired():
    signature, start = "def größer(a, b):", "\n    if (\n        len(a"
    endings = {
        signature: f"{start}):\n        and b\n    ):\n        return 1",
        f"{signature}{start})": "\n        and b\n    ):\n        return 1",
    }
    server = Completer(endings, {"):": ["", "```", ",", ")"]})
    try:
        code = CadreClient(server.url).generate_code("Write it.", signature)
        server.others = {}
        hopeless = CadreClient(server.url).generate_code("Write it.", signature)
    finally:
        server.stop()

    assert code.text == f"{signature}{start})\n        and b\n    ):\n        return 1\n"
    assert (code.error, code.repairs) == (None, 2)
    assert hopeless.error.startswith("line ") and hopeless.text == f"{signature}{endings[signature]}\n"


@pytest.mark.slow
def test_repair_and_chat_json_on_real_llama_cpp(small_model, monkeypatch):
    monkeypatch.setenv("LLAMA_API_KEY", "made-up")

    async def ask():
        settings = Settings(context=1024, slots=1, server_args=("-t", "1"))
        async with resolve([Candidate(source=str(small_model), settings=settings)])[0].connect() as server:
            (merged,) = (await server.endpoint.ask_object("/tokenize", {"content": "):"}))["tokens"]
            running = Candidate(source=server.endpoint.base, api_key_env="LLAMA_API_KEY")
            plain, biased = (
                CadreClient(running, settings=Settings(max_tokens=60, temperature=0, extra=extra))
                for extra in (None, {"logit_bias": [[merged, 14]]})
            )
            return (
                plain.generate_code("Repeat this code:\ndef f(a, b):\n    return a && b", "def f(a, b):\n    return a"),
                biased.generate_code("Complete:\ndef f(a, b):\n    return len(a)", "def f(a):\n    return len(a"),
                plain.chat_json("Name a novel by Jane Austen.", BOOK),
            )

    copied, closed, book = asyncio.run(ask())

    assert copied.repairs and not copied.error and "&&" not in copied.text
    assert closed.repairs and closed.text.startswith("def f(a):\n    return len(a)\n")
    assert book.keys() == {"title", "authors"}


def test_another_runtime_writes_code_by_chat(scripted):
    server = scripted("Here:\n```python\ndef one():\n    return 1\n```\nUse it:\n```python\nprint(one())\n```")
    assert CadreClient(server.url).generate_code("Return 1.", "def one():").text == "def one():\n    return 1\n"


def test_symbols_are_scanned_and_sliced(tmp_path):
    method = "    @cache\n    def area(self):\n        return 'é'\n"
    (tmp_path / "shapes.py").write_text(f"class Disc:\n{method}\nclass Box:\n    def area(self): ...\n", "utf-8")
    (tmp_path / "a.ts").write_text("let x = 1;\nexport const parseUrl = () => {\n};\n")
    (tmp_path / "a.rs").write_text("impl<T> Disc<T> {\n    fn area() {}\n}\nfn area() {}\n")
    (tmp_path / "a.go").write_text("package a\nfunc (d *Disc) Area() {}\nfunc (b Box) Area() {}\n")

    (tmp_path / "a.min.js").write_text("function parseUrl(){}" * 500)

    assert "a.min.js" not in {each.path for each in scan_symbols(tmp_path)}
    assert scan_symbols(tmp_path, "Where is the url parsed? See parseUrl")[0] == ("parseUrl", "a.ts", 2)
    assert ("Box", "shapes.py", 6) in scan_symbols(tmp_path)
    assert slice_function("shapes.py", "Disc.area").text == method
    names = {"a.ts": "parseUrl", "a.rs": "Disc.area", "a.go": "Box.Area"}
    slices = [slice_function(*each) for each in names.items()]
    assert [(each.first_line, each.last_line) for each in slices] == [(2, 3), (2, 2), (3, 3)]
    with pytest.raises(UsageError, match=r"Disc\.area, Box\.area"):
        slice_function("shapes.py", "area")
