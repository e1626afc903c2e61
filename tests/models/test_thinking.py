"""A model that thinks gets room and is sampled, one that does not stays greedy, and their results never mix."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace
from scripted import event, llama_props, prompt_of, stream

import tryouts
from tryouts import Candidate, Settings
from tryouts.records import ServerInfo

PAST_TURNS_ONLY = (
    "{% for m in messages %}{{ m.content.split('</think>')[-1] }}<think>{{ m.reasoning_content }}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant{% endif %}"
)
VLLM = {"/v1/models": {"data": [{"id": "m", "owned_by": "vllm"}]}}


@pytest.fixture
def run(scripted):
    """Put a greedy task with a cap of 20 tokens to a server. Return the request, and the row."""
    Path("task").mkdir()
    Path("task/task.toml").write_text(
        '[defaults]\ntemperature = 0\nmax_tokens = 20\n[[cases]]\nprompt = "Q"\nexpected = "42"'
    )

    def run(respond, routes=None, **settings):
        run.server = scripted(respond, routes=routes, probes=True)
        tryouts.run(f"named={run.server.url}", "task", settings=Settings(**settings))
        return run.server.requests[-1], next(tryouts.rows())

    return run


def thinks_unmarked(request):
    """A model whose prompt opens its thought, on a server with no parser."""
    words = [*["Hm,", "36."] * 15, *map(str, range(200)), "</think>", "42"]
    return stream(" ".join(words[: request["max_tokens"]]), finish="length" * (request["max_tokens"] < len(words)))


@pytest.mark.parametrize(("reply", "thinks"), [("42", False), (stream("42", reasoning="Hm."), True)])
def test_marks_that_a_template_has_only_for_past_turns_leave_it_to_the_model(run, reply, thinks):
    sent, _ = run(reply, llama_props(65536, chat_template=PAST_TURNS_ONLY))
    assert (sent.get("temperature"), sent["max_tokens"]) == ((None, 32788) if thinks else (0, 20))


@pytest.mark.parametrize(
    ("respond", "settings"),
    [
        (thinks_unmarked, {}),
        (stream("42", usage={"completion_tokens": 90, "completion_tokens_details": {"reasoning_tokens": 89}}), {}),
        (stream("42", usage={"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 99}), {}),
        ("[THINK]Hm.[/THINK]42", {}),
        ("42", {"thinking": True}),
    ],
)
def test_thinking_that_no_server_tells_of_gets_room(run, respond, settings):
    sent, row = run(respond, VLLM, **settings)

    assert (sent.get("temperature"), sent["max_tokens"], row.score) == (None, 32788, 1)
    assert tryouts.run(f"named={run.server.url}", "task", settings=Settings(**settings)).new == 0


def test_lm_studio_s_word_that_a_model_thinks_is_taken(run):
    model = {
        "key": "scripted",
        "loaded_instances": [{"id": "scripted"}],
        "capabilities": {"reasoning": {"default": "on"}},
    }
    assert run("42", {"/api/v1/models": {"models": [model]}})[0]["max_tokens"] == 32788


def rendering(end):
    """The routes of a vLLM whose template marks thoughts in a way of its own, and ends a prompt with `end`."""

    def tokenize(request):
        turns = (
            f"<muse>{m['reasoning_content']}</muse>" * ("reasoning_content" in m) + f"{m['content']}<over>"
            if m["role"] == "assistant"
            else m["content"]
            for m in request["messages"]
        )
        return {
            "tokens": [*map(ord, "".join(turns) + end * request["chat_template_kwargs"].get("enable_thinking", True))]
        }

    return VLLM | {
        "/tokenize": tokenize,
        "/detokenize": lambda request: {"prompt": "".join(map(chr, request["tokens"]))},
    }


def test_marks_are_learned_from_the_template(run):
    _, row = run("<muse>It is 36.</muse>42<over>Or 35.", rendering(""))
    assert (row.reply, row.reasoning, row.score) == ("42", "<muse>It is 36.</muse>", 1)


@pytest.mark.parametrize("routes", [rendering("<think>\n"), None])
def test_an_unmarked_thought_that_is_cut_off_is_not_graded(run, routes):
    cut_off = stream("The answer is 42. But", finish="length")
    _, row = run(lambda request: cut_off if prompt_of(request) == "Q" else thinks_unmarked(request), routes)
    assert (row.status, row.score, row.reasoning) == ("cut_off", 0, "The answer is 42. But")


def test_an_answer_that_is_cut_off_is_no_thought_if_thinking_is_off(run):
    _, row = run(stream("The answer is 42. But", finish="length"), rendering("<think>\n"), thinking=False)
    assert (row.reply, row.reasoning) == ("The answer is 42. But", "")


def test_a_model_that_thinks_only_later_is_pointed_out(scripted, cli, table):
    server = scripted([event({"reasoning_content": "Hm."}), *stream("42")])
    assert "Give --thinking" in cli("run", server.url, "--tasks", table([("Q", "42")])).stderr


@pytest.mark.parametrize(
    ("stated", "reply", "sampling"),
    [
        ({"temperature": 0.6, "top_k": 20}, stream("42", reasoning="Hm."), [0.6, 20, 0.95, 0.05]),
        ({}, stream("42", reasoning="Hm."), [0.8, 40, 0.95, 0.05]),
        ({"temperature": 0.6}, stream("42"), [0, None, None, None]),
    ],
)
def test_mlx_samples_a_model_that_thinks_as_llama_cpp_would(run, stated, reply, sampling):
    (folder := Path("model").absolute()).mkdir()
    for name, content in {"config.json": {}, "model.safetensors": {}, "generation_config.json": stated}.items():
        (folder / name).write_text(json.dumps(content))
    listing = {"data": [{"id": f"/{folder.as_posix().partition('/')[2]}", "object": "model", "created": 1}]}

    sent, _ = run(
        lambda request: reply if request.get("stream") else (200, {}),
        {"/v1/models": listing, "/health": {"status": "ok"}},
    )

    assert [sent.get(name) for name in ("temperature", "top_k", "top_p", "min_p")] == sampling
    assert tryouts.dry_run(f"named={run.server.url}", "task")[0].missing_calls == {"task": 0}


@pytest.mark.parametrize(
    ("thinks", "thinking", "settings", "is_same"),
    [
        (True, "plain", {}, True),
        (None, "plain", {}, True),
        (False, "none", {}, True),
        (True, "none", {"temperature": 0.5}, True),
        (True, "none", {"thinking": False}, True),
        (True, "none", {"thinking": True}, True),
        (None, "hidden", {"temperature": 0}, True),
        (True, "none", {}, False),
        (None, "hidden", {}, False),
        (None, "none", {"thinking": True}, False),
    ],
)
def test_a_probe_changes_the_fingerprint_only_where_it_changes_the_sampling(thinks, thinking, settings, is_same):
    stored = Candidate(source="", settings=Settings(**settings), served=ServerInfo(runtime="", model="", thinks=thinks))
    probed = replace(stored, served=replace(stored.served, thinking=thinking))
    assert (probed.fingerprint() == stored.fingerprint(), probed.differences(stored)) == (
        is_same,
        ["thinks"] * (not is_same),
    )


CHATML = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
NO_SYSTEM = "{% if messages[0].role == 'system' %}{{ raise_exception('System role not supported') }}{% endif %}"
TURN = "{% if add_generation_prompt %}<|im_start|>assistant\n{}{% endif %}"


@pytest.mark.parametrize(
    ("template", "cap", "note"),
    [
        (
            CHATML.replace("m.content", "m.content.split('</think>')[-1].split('<think>')[0]") + TURN.replace("{}", ""),
            20,
            None,
        ),
        (NO_SYSTEM + CHATML + TURN.replace("{}", "<think>"), 256, "folded"),
        (None, 20, "it has no chat template"),
    ],
    ids=["past turns only", "opens a thought, with no system role", "none"],
)
@pytest.mark.usefixtures("run")
def test_real_llama_cpp_shows_what_a_template_does(small_model, cli, template, cap, note):
    if template:
        Path("t.jinja").write_text(template)
        candidate = [small_model, "--server-args", "--chat-template-file t.jinja"]
    else:
        candidate = [Path("bare.gguf")]
        candidate[0].write_bytes(
            small_model.read_bytes().replace(b"tokenizer.chat_template", b"tokenizer.not_that_name", 1)
        )
    done = cli("run", *candidate, "--tasks", "task", "--context", 256, "--system", "Be brief.")

    (row,) = tryouts.rows()
    assert row.max_tokens == cap
    assert [word for word in ("folded", "it has no chat template") if word in done.stderr] == [note] * bool(note)
