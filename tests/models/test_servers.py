"""What servers do to a client, and what must never come of it: a wrong score."""

import asyncio
import socket
from pathlib import Path

import pytest
from scripted import event, llama_props, prompt_of, stream
from serving import FRANCE, converse

import tryouts
from tryouts import Settings
from tryouts.models.candidates import resolve

SUMS = [(f"What is {n} plus 1?", str(n + 1)) for n in range(20)]
ANSWERS = {prompt: f"Let us add the two numbers with care. The answer is {answer}." for prompt, answer in SUMS}


@pytest.fixture
def ask(scripted, table):
    """The row of one question, whose answer is 42, put to a scripted server."""

    def run(respond, prompt="Q?", settings=Settings(), **options):
        run.server = scripted(respond, **options)
        run.result = tryouts.run(run.server.url, table([(prompt, "42")]), settings=settings)
        return next(tryouts.rows())

    return run


@pytest.mark.parametrize("fault", ["http500", "http429", "drop", "stall", "error-event", "no-usage", "length"])
def test_a_fault_on_every_fifth_request_gives_no_wrong_score(refserver, table, fault):
    server = refserver("--fault", fault, "--fault-every", 5, answers=ANSWERS)
    result = tryouts.run(server.url, table(SUMS), settings=Settings(silence_s=2 if fault == "stall" else None))
    outcomes = [(row.status, row.score, row.output_tokens) for row in tryouts.rows()]

    odd = {"no-usage": ("completed", 1, None), "length": ("cut_off", 0, 6)}.get(fault)
    assert result.ok
    assert (outcomes.count(("completed", 1, 12)), outcomes.count(odd)) == ((16, 4) if odd else (20, 0))


def test_a_server_that_is_not_there_is_an_error_and_the_others_still_run(cli, scripted, table):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        done = cli(
            "run", f"http://127.0.0.1:{reserved.getsockname()[1]}", scripted("1").url, "--tasks", table(SUMS), code=1
        )
    assert "Cannot reach" in done.stderr
    assert "20 completed" in done.stdout


def test_a_server_that_goes_down_is_not_retried_for_every_case(cli, scripted, table):
    server = scripted(lambda _: "1" if len(server.requests) < 5 else (500, {"error": "gone"}), probes=True)
    done = cli("run", server.url, "--tasks", table(SUMS), code=1)

    assert len(server.requests) == 4 + 8 + 8
    assert "partial, 4 of 20: 3 completed, 1 error" in done.stdout


def test_a_server_that_lists_models_but_completes_nothing_is_not_ready(scripted, table):
    server = scripted([60], probes=True)
    result = tryouts.run(server.url, table(SUMS), settings=Settings(load_timeout_s=0.2))

    assert "does not complete a tiny request" in result.failures["scripted"]
    assert list(tryouts.rows()) == []


def test_keep_alives_are_not_signs_of_life(ask):
    row = ask([event({"content": "42"}), *[b": ping\n\n", 0.05] * 200], settings=Settings(silence_s=0.3))
    assert (row.status, row.score, ask.result.ok) == ("error", None, False)


def test_a_slow_but_steady_reply_is_not_cut(ask):
    pieces = [piece for each in stream("a b c d e f 42") for piece in (each, 0.3)]
    assert ask(pieces, settings=Settings(silence_s=2)).score == 1


def test_a_deadline_is_a_timeout_and_cases_then_run_alone(scripted, table):
    server = scripted([event({"content": "1"}), 60], routes=llama_props())
    tryouts.run(server.url, table(SUMS[:3]), settings=Settings(deadline_s=0.2))

    assert [(row.status, row.score, row.concurrency) for row in tryouts.rows()] == [("timeout", 0, 1)] * 3


def test_tokens_without_end_are_cut_at_the_cap_and_noted(ask):
    row = ask([event({"content": "42 "})] * 500 + [60], settings=Settings(max_tokens=10))
    assert (row.status, row.notes) == ("cut_off", ("the server ran past the output cap",))


@pytest.mark.parametrize(
    ("response", "words"),
    [
        ((200, {"error": "model crashed"}), "model crashed"),
        ([event({"content": "42"}), event(error={"message": "decode failed"})], "decode failed"),
        ([event({"content": "42"})], "ended before the reply did"),
        ((200, {"status": "ok"}), "ended before the reply did"),
    ],
)
def test_a_broken_response_is_an_error_not_an_answer(ask, monkeypatch, response, words):
    monkeypatch.setattr("tryouts.models.server_model.MAX_TRIES", 2)
    row = ask(response)
    assert (row.status, row.score) == ("error", None)
    assert words in row.reason


def test_output_that_the_server_cannot_parse_is_the_model_s_fault(ask):
    row = ask((500, {"error": {"message": "Failed to parse input at pos 3: maximum context length"}}))
    assert (row.status, row.score, len(ask.server.requests)) == ("invalid_answer", 0, 1)


def test_a_prompt_that_does_not_fit_is_not_retried(refserver, table, cli):
    server = refserver("--n-ctx", 50, answers=ANSWERS)
    done = cli("run", server.url, "--tasks", table([("word " * 100, "1"), SUMS[0]]))

    assert sorted((row.status, row.score) for row in tryouts.rows()) == [("completed", 1), ("context_overflow", 0)]
    assert server.stats()["requests"] == 3  # with the probe
    assert "may not fit its context of 50 tokens" in done.stderr


def test_a_prompt_that_was_cut_silently_is_not_graded_or_timed(ask):
    row = ask(stream("It is 42", usage={"prompt_tokens": 2050, "completion_tokens": 3}), prompt="word " * 6000)
    assert (row.status, row.score, row.ttft_s, row.decode_tps) == ("context_overflow", 0, None, None)


def test_reasoning_is_stored_but_never_graded(ask):
    row = ask(stream("", reasoning="The answer is 42.", finish="length"))
    assert (row.status, row.score, row.reasoning) == ("cut_off", 0, "The answer is 42.")


def test_slots_that_share_a_context_cost_no_case_its_score(scripted, table):
    async def respond(request):
        await asyncio.sleep(0.05)
        if server.active > 1:
            return [event({"content": "The"}), 0.05, event(error={"message": "Context size has been exceeded."})]
        return ANSWERS[prompt_of(request)]

    server = scripted(respond, routes=llama_props(slots=4))
    result = tryouts.run(server.url, table(SUMS))
    assert (server.peak, result.summaries[0].score.mean, result.summaries[0].statuses) == (4, 1, {"completed": 20})


def test_as_many_cases_run_at_once_as_there_are_slots_unless_exact(refserver, table):
    server = refserver("--slots", 3, "--ttft-ms", 100)
    tryouts.run(server.url, table(SUMS[:3]), settings=Settings(exact=True))
    assert (server.stats()["peak_concurrency"], server.stats()["last_request"]["cache_prompt"]) == (1, False)
    tryouts.run(server.url, table(SUMS[:9]))
    assert server.stats()["peak_concurrency"] == 3


def test_cases_that_share_a_prefix_run_together(scripted, table):
    server = scripted()
    tryouts.run(
        server.url, table([(f"Q{n}", "1", "ab"[n % 2]) for n in range(10)], header=("prompt", "expected", "system"))
    )
    assert "".join(request["messages"][0]["content"] for request in server.requests) == "aaaaabbbbb"


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_a_url_works_with_or_without_v1(scripted, table, ending):
    assert tryouts.run(scripted("1").url.removesuffix("/v1") + ending, table(SUMS[:1])).summaries[0].score.mean == 1


def test_a_mistyped_model_stops_the_run_before_any_call(cli, scripted, table):
    server = scripted(models=["org/m:7b", "other"])

    assert (
        "org/m:7b, other"
        in cli("run", server.url + "#other", server.url + "#typo", "--tasks", table(SUMS), code=2).stderr
    )
    assert "URL#MODEL" in cli("run", server.url, "--tasks", table(SUMS), code=2).stderr
    assert server.requests == []


def test_another_spelling_of_the_model_is_shown_but_a_change_of_model_is_never_scored(cli, scripted, table):
    server = scripted(lambda _: stream("1", model="/models/a.gguf" if len(server.requests) < 4 else "b"), probes=True)
    done = cli("run", server.url, "--tasks", table(SUMS), code=1)

    assert "asked for scripted; the replies name /models/a.gguf" in done.stderr
    assert "the model changed during the run" in done.stderr
    assert "2 completed, 1 error" in done.stdout


def test_rejected_parameters_are_translated_or_dropped_and_that_is_recorded(ask):
    def hosted(request):
        if "max_tokens" in request:
            return 400, {"error": {"message": "'max_tokens' is not supported. Use 'max_completion_tokens' instead."}}
        if "temperature" in request:
            return 400, {"error": {"message": "Unsupported value: 'temperature' does not support 0."}}
        return "42"

    row = ask(hosted, settings=Settings(temperature=0), probes=True)

    assert (row.score, ask.server.requests[-1]["max_completion_tokens"]) == (1, 8192)
    assert row.notes == (
        "the server rejects max_tokens, so it is sent as max_completion_tokens",
        "the server rejects temperature, so it is dropped",
    )


def test_a_key_goes_to_its_own_server_alone_and_is_never_kept(cli, scripted, table, monkeypatch):
    monkeypatch.setenv("HOSTED_KEY", "sk-secret-123")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-other")
    hosted, local = scripted((400, {"error": "no credit for sk-secret-123"})), scripted()
    arguments = ["run", f"hosted={hosted.url}", local.url, "--tasks", table(SUMS[:1]), "--keep-raw", "--api-key-env"]

    assert "whose key" in cli(*arguments, "HOSTED_KEY", code=2).stderr
    done = cli(*arguments, "hosted=HOSTED_KEY", code=1)

    assert {each.get("Authorization") for each in hosted.headers} == {"Bearer sk-secret-123"}
    assert {each.get("Authorization") for each in local.headers} == {None}
    stored = b"".join(path.read_bytes() for path in Path(".tryouts").iterdir() if path.is_file())
    assert b"sk-secret" not in stored + (done.stdout + done.stderr).encode()


def test_a_proxy_is_not_used_for_loopback(ask, scripted, monkeypatch):
    proxy = scripted()
    monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    assert (ask("42").score, proxy.headers) == (1, [])


def test_a_prompt_is_sent_unchanged(ask):
    ask("42", prompt="{x} {{x}} $HOME %s")
    assert prompt_of(ask.server.requests[0]) == "{x} {{x}} $HOME %s"


VLLM_REFUSALS = [
    "This model's maximum context length is 4096 tokens. However, you requested 4096 output tokens and your prompt "
    "contains at least 1 input tokens, for a total of at least 4097 tokens.",
    "This model's maximum context length is 4096 tokens. However, you requested 4105 tokens (9 in the messages, "
    "4096 in the completion). Please reduce the length of the messages or completion.",
    "'max_tokens' or 'max_completion_tokens' is too large: 4096. This model's maximum context length is 4096 tokens.",
]


@pytest.mark.parametrize("refusal", VLLM_REFUSALS)
def test_a_prompt_that_fits_is_answered_though_the_cap_would_not_fit_after_it(scripted, table, refusal):
    def respond(request):
        fits = "max_tokens" not in request and prompt_of(request) == "short"
        return "42" if fits else (400, {"error": {"message": refusal}})

    server = scripted(respond)
    tryouts.run(server.url, table([("short", "42"), ("long", "42")]))

    assert sorted((row.status, row.score) for row in tryouts.rows()) == [("completed", 1), ("context_overflow", 0)]
    assert ["max_tokens" in request for request in server.requests] == [True, False] * 2


def test_a_refusal_of_one_case_that_quotes_the_request_costs_the_others_no_setting(scripted, table):
    server = scripted(
        lambda asked: (422, {"detail": asked}) if asked["messages"] == server.requests[0]["messages"] else "42"
    )

    tryouts.run(server.url, table([("a", "42"), ("b", "42")]), settings=Settings(temperature=0))

    assert server.requests[-1]["temperature"] == 0
    assert sorted((row.status, row.notes) for row in tryouts.rows()) == [("completed", ()), ("error", ())]


@pytest.mark.parametrize(
    "trouble",
    [
        (429, {"error": "Rate limit reached for models with a long context window."}),
        [event(error={"message": "Context size has been exceeded."})],  # filled by another program's requests
    ],
)
def test_trouble_that_only_sounds_like_an_overflow_is_tried_again(ask, trouble):
    responses = iter([trouble, "42"])
    assert ask(lambda _: next(responses)).score == 1


def test_earlier_reasoning_that_a_template_drops_is_not_taken_for_a_cut_prompt(scripted):
    server = scripted(stream("Paris", usage={"prompt_tokens": 40, "completion_tokens": 1}))
    history = [*FRANCE, {"role": "assistant", "content": f"<think>{'hm ' * 500}</think>Paris"}, *FRANCE]

    assert converse(server.url, history, settings=Settings())[1][0].status == "completed"


@pytest.mark.parametrize(
    ("settings", "reply", "note"),
    [
        (Settings(thinking=False), stream("42", reasoning="hm"), "reasons all the same"),
        (Settings(reasoning_budget=0), stream("<think> hm </think> 42"), "reasons all the same"),
        (Settings(thinking=False), stream("<think> </think> 42"), None),
        (Settings(reasoning_budget=10), stream("42", reasoning="hm " * 99), "past its budget"),
        (Settings(reasoning_budget=99), stream("42", reasoning="hm " * 99), None),
    ],
)
def test_a_limit_on_reasoning_that_the_server_passes_over_is_noted(ask, settings, reply, note):
    notes = ask(reply, settings=settings, routes=llama_props()).notes
    assert [note in each for each in notes] == [True] * bool(note)


@pytest.mark.parametrize(("reply", "notes"), [("{}", 0), ("```json\n{}\n```", 1)])
def test_a_schema_that_the_server_passes_over_is_noted(scripted, reply, notes):
    _, [attempt], _ = converse(scripted(reply).url, FRANCE, settings=Settings(), response_schema={"type": "object"})
    assert ["JSON schema" in note for note in attempt.calls[0].notes] == [True] * notes


@pytest.mark.parametrize(
    "routes",
    [
        {"/v1/models": {"data": [{"id": ["a"]}, 7, {"id": "m", "aliases": 3, "max_model_len": 10**30}]}},
        {"/api/version": {"version": 1}, "/api/tags": {"models": [1]}, "/api/v1/models": {"models": [{"key": 1}]}},
        {"/v1/models": {"data": [{"id": "m", "owned_by": "vllm", "root": {}}]}, "/version": {"version": []}},
        llama_props(n_ctx=-1, slots=0, chat_template=""),
    ],
)
def test_a_server_that_describes_itself_oddly_is_still_used(ask, routes):
    assert ask("42", routes=routes).score == 1


@pytest.mark.parametrize(
    ("routes", "words"),
    [
        (llama_props(slots=[4]), "--backend openai-compatible"),
        ({"/v1/models": {"data": ["x" * 9_000_000]}}, "over 8 MB"),
    ],
)
def test_a_description_that_cannot_be_read_names_the_remedy(scripted, table, routes, words):
    (failure,) = tryouts.run(scripted(routes=routes).url, table(SUMS)).failures.values()
    assert words in failure


@pytest.mark.parametrize(
    ("candidate", "words"),
    [
        ("http://a..b/v1", "not valid"),
        ("http://127.0.0.1:99999", "not valid"),
        ("http://:secret@127.0.0.1/v1", "no password"),
        ("https://huggingface.co/org/repo", "hf:org/repo"),
        ("~nobody-at-all.gguf", "There is no file"),
        ("x" * 5000, "is not a candidate"),
        (tryouts.Candidate(source=f"{__file__}.sh", backend="vlm"), "no backend named"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_candidate_that_cannot_be_right_is_refused_before_any_connection(candidate, words):
    with pytest.raises(tryouts.UsageError, match=words):
        resolve([candidate])
