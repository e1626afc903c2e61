import asyncio
import json
import os
import subprocess
import sys
import time
from datetime import date
from itertools import chain

import long_task
import openai
import pytest
from cadres import cadre, in_folder, in_turn, step, tools, user  # noqa: F401
from hypothesis import given, settings, strategies as st
from long_task import is_paired
from scripted import event, stream
from serving import typed

from tryouts.cadre.config import FEATURES
from tryouts.cadre.context.claims import correction_request
from tryouts.cadre.context.excerpts import excerpt
from tryouts.cadre.context.history import ContextFitter
from tryouts.cadre.context.messages import ToolUse
from tryouts.cadre.context.ranking import split
from tryouts.cadre.context.tokens import Tokenizer, estimate
from tryouts.cadre.project.symbols import SymbolSearch, definitions
from tryouts.util.folders import state_dir
from tryouts.util.syntax import syntax_error
from tryouts.wire.chat_completions import encode_messages

# ruff: noqa: F811
FACT = "The serial number of the turbine gasket is KX-4471."
TASK = user(long_task.REQUEST)


def page(number, tokens, fact=FACT):
    lines = long_task.log_part(number, tokens).split("\n")
    return "\n".join([*lines[: len(lines) // 2], fact, *lines[len(lines) // 2 :]])


BUSY = step(("read", {}, page(0, 600, ""))) * 22  # enough to fill the window once


def test_a_task_of_ten_windows_stays_inside_one_and_mostly_repeats_its_prefix(cadre):
    served = cadre(long_task.Model(steps=100))

    def chat(messages):  # the client's own checks of a long history would take most of the time
        body = {"messages": messages, "tools": long_task.TOOLS}
        return served.client.post("/chat/completions", body=body, cast_to=object)["choices"][0]["message"]

    messages = long_task.work(chat, lambda number: page(number, 1640, FACT if number == 7 else ""))
    requests = served.large.requests

    assert (len(requests), messages[-1]["content"]) == (101, "Done.")
    assert max(long_task.tokens_of(each) + each["max_tokens"] for each in requests) <= 16384
    assert min(each["max_tokens"] for each in requests) >= 2048
    assert all(is_paired(each["messages"]) and long_task.REQUEST in each["messages"][1]["content"] for each in requests)
    assert [each["messages"][-1] for each in requests[1:]] == messages[3::2]
    assert FACT in long_task.prompt_text(requests[-1])
    assert long_task.repeated_share(requests) >= 0.8


_SIZES = st.sampled_from([0, 30, 400, 1500, 5000])
_STEP = st.one_of(st.none(), st.tuples(_SIZES, st.lists(st.tuples(st.booleans(), _SIZES), min_size=1, max_size=4)))


@settings(max_examples=15)
@given(st.lists(_STEP, max_size=10))
def test_any_conversation_fits_whole_and_comes_out_the_same_step_by_step_as_at_once(plan):
    async def shown():
        warm, cold = (ContextFitter(4096, Tokenizer(), frozenset(FEATURES), None, SymbolSearch()) for _ in range(2))
        messages, prompt = [TASK], TASK["content"]
        history = await warm.history_for(typed(messages), (), None)
        for number, each in enumerate(plan):
            if each is None:
                messages = [*messages, {"role": "assistant", "content": "Done."}, user(prompt := f"Now task {number}.")]
            else:
                arguments = {"text": "word " * each[0]}
                uses = [("web_fetch" if web else "read", arguments, "some line\n" * (n // 3)) for web, n in each[1]]
                messages = [*messages, *step(*uses)]
            history = await warm.history_for(typed(messages), (), None)
            roles = [message["role"] for message in encode_messages(history.messages())]
            assert history.tokens <= 4096 - 512
            assert is_paired(encode_messages(history.messages()))
            assert "user user" not in " ".join(roles) and roles[0] == "user"
            assert any(prompt in message["content"] for message in encode_messages(history.messages()))
        assert encode_messages(history.messages()) == encode_messages(
            (await cold.history_for(typed(messages), (), None)).messages()
        )

    asyncio.run(shown())


@given(st.text(st.sampled_from('ab A.1\n"。é'), max_size=900), st.integers(1, 200), st.booleans())
def test_passages_join_into_the_whole_and_an_excerpt_keeps_to_its_room(text, tokens, web):
    assert "".join(each.text for each in split(text)) == text
    assert (
        estimate(asyncio.run(excerpt(ToolUse("web_search" if web else "read", {}, text), ["ab"], tokens)))
        <= 2 * tokens + 8
    )


def test_with_care_off_nothing_is_changed(cadre):
    messages = [TASK, *step(("read", {}, page(1, 30000)))]
    served = cadre(without=["care"])

    assert served.shown(*messages, tools=tools("read")) == messages
    assert "chat_template_kwargs" not in served.large.requests[-1]


def test_parallel_results_share_the_room_and_keep_their_opening_and_matches(cadre):
    uses = [("read", {}, text) for text in (page(1, 50000), "short", page(2, 50000))]
    first, short, second = (each["content"] for each in cadre().shown(TASK, *step(*uses))[2:])

    assert short == "short"
    assert first.startswith("part 1\n") and FACT in first and "For the rest" in first
    assert 2000 < estimate(first) < 3000 and 2000 < estimate(second) < 3000


@pytest.mark.parametrize("as_json", [False, True])
def test_a_search_keeps_every_title_and_url_and_its_whole_text_for_a_week(cadre, as_json):
    hits = [
        {"title": f"Hit {n}", "url": f"https://site.example/{n}", "text": page(n, 3000, FACT * (n == 6))}
        for n in range(9)
    ]
    result = json.dumps(hits) if as_json else "\n\n".join("\n".join(hit.values()) for hit in hits)
    (old := state_dir("results") / "old.txt").touch()
    os.utime(old, (time.time() - 8 * 86400,) * 2)

    shown = cadre().shown(TASK, *step(("web_search", {"query": "gasket"}, result)))[-1]["content"]

    assert all(hit["title"] in shown and hit["url"] in shown for hit in hits) and FACT in shown
    assert [(str(path) in shown, path.read_text()) for path in state_dir("results").iterdir()] == [(True, result)]


def test_cleared_results_keep_a_passage_for_each_item_and_get_others_back_for_a_new_prompt(cadre):
    facts = ["The zebra runs at 65 km/h.", "The walrus weighs 900 kg.", "A purple heron lays four eggs."]
    result = "\n".join(page(number, 1200, fact) for number, fact in enumerate(facts))
    messages = [user("Find:\n1. zebra speed\n2. walrus weight"), *step(("web_fetch", {}, result))]
    messages += BUSY
    later = [{"role": "assistant", "content": "Found."}, user("And the eggs of the purple heron?")]
    served = cadre()

    def kept(messages):
        return [fact in messages[2]["content"] for fact in facts]

    assert kept(served.shown(*messages)) == [True, True, False]
    assert kept(served.shown(*messages, *later)) == [True, True, True]
    assert kept(cadre(without=["restoring"]).shown(*messages)) == [False, False, False]
    assert cadre(without=["clearing", "compaction"]).shown(*messages)[2]["content"] == result


def test_a_reranker_chooses_among_passages_that_match_alike(cadre, scripted):
    result = "\n".join(page(n, 300, f"Turbine gasket serial number, take {n}: " + "so on " * 60) for n in range(12))
    messages = [user("Find the turbine gasket"), *step(("web_fetch", {}, result)), *BUSY]
    reranker = scripted(routes={"/v1/rerank": {"results": [{"index": 9, "relevance_score": 5}]}})

    assert "take 9:" not in cadre().shown(*messages)[2]["content"]
    assert "take 9:" in cadre(reranker=reranker.url).shown(*messages)[2]["content"]


def test_a_window_smaller_than_the_server_told_is_met_by_shrinking(cadre):
    def respond(request):
        return "ok" if long_task.tokens_of(request) < 5000 else (400, {"error": "exceeds the context size"})

    messages = [TASK, *(each for number in range(4) for each in step(("read", {}, page(number, 2500))))]

    assert cadre(respond).streamed(*messages) == "ok"


def test_a_prompt_that_cannot_fit_is_refused_and_never_cut(cadre):
    with pytest.raises(openai.BadRequestError, match="exceeds the context window of 16384"):
        cadre().chat(user("word " * 30000))


def test_the_reply_limit_is_the_senders_unless_an_agent_guessed_it_from_a_full_window(cadre):
    served = cadre()
    served.chat(TASK, max_tokens=5, tools=tools("read"))
    served.chat(TASK, *step(("read", {}, page(1, 20000))), max_tokens=1, tools=tools("read"))
    served.chat(TASK, *step(("read", {}, page(1, 4500))), max_tokens=100, tools=tools("read"))

    assert [each["max_tokens"] for each in served.large.requests] == [5, 4096, 100]


def test_guessed_numbers_are_taken_out_of_web_searches_alone(cadre):
    query = "iPhone 15 H100 release 2008 price 1299 after 2019"
    calls = [("web_search", {"queries": [query]}), ("search_files", {"query": query}), ("search", {"q": "2008"})]
    messages = [user("Look up the iPhone 15"), *step(("read", {}, "It cost 1,299."))]

    def sent(**options):
        made = cadre(stream(tool_calls=calls), **options).chat(*messages).choices[0].message.tool_calls
        return [json.loads(call.function.arguments) for call in made]

    assert sent() == [{"queries": ["iPhone 15 H100 release price 1299 after"]}, {"query": query}, {"q": "2008"}]
    assert sent(without=["guesses"])[0] == {"queries": [query]}


def test_the_system_message_has_the_date_the_files_and_the_symbols_and_then_stays(cadre, tmp_path, monkeypatch):
    monkeypatch.setattr("tryouts.cadre.project.files._CACHE_S", 1e-6)
    (folder := tmp_path / "prøject").mkdir()
    files = {".gitignore": "secret.txt", "secret.txt": "", "net.py": "\ndef parse_header(): ...\ndef other(): ..."}
    (folder / "bulk").mkdir()
    for name, text in (files | {f"bulk/file{n}.txt": "" for n in range(400)}).items():
        (folder / name).write_text(text)
    subprocess.run(["git", "init", "-q", folder], check=True)
    served, messages = cadre(), [{"role": "system", "content": "Be brief."}, user("Speed up header parsing")]
    fields = {"tools": tools("read"), "extra_headers": {"X-Tryouts-Cwd": str(folder).replace("ø", "%C3%B8")}}

    system = served.shown(*messages, **fields)[0]["content"]
    (folder / "new.py").write_text("def fresh_idea(): ...")
    later = served.shown(*messages, {"role": "assistant", "content": "ok"}, user("Use fresh_idea"), **fields)

    assert system.startswith("Be brief.") and date.today().isoformat() in system
    assert "bulk/ (400 files)\nnet.py" in system and system.endswith("request:\nparse_header net.py:2")
    assert "secret" not in system
    assert later[0]["content"] == system and later[-1]["content"].endswith("fresh_idea new.py:1")


def test_an_agent_that_names_no_folder_gets_nothing_from_the_one_where_serve_started(cadre, tmp_path):
    (tmp_path / "net.py").write_text("def parse_header(:")
    edit = ("edit", {"path": "net.py", "oldText": "x", "newText": "("}, "Edited.")
    messages = [user("Speed up header parsing"), *step(edit)]

    assert cadre().shown(*messages, tools=tools("edit")) == messages


@pytest.mark.skipif(sys.platform == "win32", reason="descry is not used there")
@pytest.mark.parametrize(
    "result",
    [
        "{'content': [{'type': 'text', 'text': f'Found:\\n{terms[-1]} a.rs:7'}]}",
        "{'content': [], 'structuredContent': {'results': [{'name': terms[-1], 'file': 'a.rs', 'line': 7}]}}",
    ],
)
def test_descry_gives_the_symbols_where_it_is_installed(cadre, tmp_path, monkeypatch, result):
    (program := tmp_path / "descry-mcp").write_text(
        f"#!{sys.executable}\nimport json, sys\nfor asked in map(json.loads, sys.stdin):\n"
        "    terms = asked.get('params', {}).get('arguments', {}).get('terms', ['none'])\n"
        f"    result = {result}\n"
        "    'id' in asked and print(json.dumps({'id': asked['id'], 'result': result}), flush=True)\n"
    )
    program.chmod(0o755)
    monkeypatch.setenv("DESCRY_MCP_BIN", str(program))

    system = cadre().shown(user("Tidy the lexer"), tools=tools("read"), **in_folder(tmp_path))[0]

    assert system["content"].endswith("request:\nlexer a.rs:7")


@pytest.mark.parametrize(
    ("path", "good"),
    [
        ("a.py", "x = 1\ndef go(a):\n    return a\n"),
        ("a.js", "let x;\nconst go = (a) => { return <b/> }\n"),
        ("a.ts", "let x;\nfunction go(a: number) { return a }\n"),
        ("a.tsx", "let x;\nfunction go(a: number) { return <b/> }\n"),
        ("a.rs", "use a;\nfn go(a: u8) -> u8 { a }\n"),
        ("a.go", "package a\nfunc go1(a int) int { return a }\n"),
    ],
)
def test_each_language_is_parsed_and_indexed(path, good):
    assert syntax_error(path, good) is None
    assert syntax_error(path, good.replace(")", "", 1)).startswith("line 2")
    assert [(each.name[:2], each.line) for each in definitions(path, good)] == [("go", 2)]


def test_a_broken_edit_is_reported_in_its_result_and_no_file_outside_is_read(cadre, tmp_path, tmp_path_factory):
    (outside := tmp_path_factory.mktemp("outside") / "b.py").write_text("secret (\n")
    (tmp_path / "a.py").write_text("x = (\n")
    (tmp_path / "link.py").symlink_to(outside)
    served = cadre()

    def result(path, *before):
        edit = ("edit", {"path": path, "edits": [{"oldText": "1", "newText": "("}]}, "Edited.")
        return served.shown(TASK, *before, *step(edit), **in_folder(tmp_path))[-1]["content"]

    assert "a.py now has a syntax error, at line 1" in result("a.py")
    assert "at line 2" in result("unseen.py", *step(("read", {"path": "unseen.py"}, "\nx = 1\n")))
    assert {result(path) for path in (str(outside), os.path.relpath(outside), "link.py", "\0.py")} == {"Edited."}
    assert (
        "syntax error"
        in served.shown(TASK, *step(("write", {"path": "c.go", "content": "func ("}, "ok")))[-1]["content"]
    )


def test_only_an_error_that_the_conversation_made_is_reported(cadre, tmp_path):
    served = cadre()

    def result(text, *changes):
        (tmp_path / "a.py").write_text(text)
        edits = [step(("edit", {"path": "a.py", "oldText": old, "newText": new}, "Edited.")) for old, new in changes]
        return served.shown(TASK, *chain(*edits), **in_folder(tmp_path))[-1]["content"]

    assert result("x = 1\ny = 2\nnewer syntax here\n", ("x = 0", "x = 1\ny = 2")) == "Edited."
    assert "line 1" in result("x = (1\ny = 3\n", ("x = 1", "x = (1"), ("y = 2", "y = 3"))
    assert syntax_error("a.py", "\ufeffx = 1\r\n") is None


def test_thinking_is_low_with_a_budget_well_below_the_reply_limit(cadre):
    served = cadre()
    served.chat(TASK)
    served.chat(TASK, max_tokens=600, extra_headers={"X-Tryouts-Thinking": "medium"})
    served.chat(TASK, reasoning_effort="none")

    assert [(each["chat_template_kwargs"], each.get("thinking_budget_tokens")) for each in served.large.requests] == [
        ({"enable_thinking": True, "reasoning_effort": "low"}, 1024),
        ({"enable_thinking": True, "reasoning_effort": "high"}, 300),
        ({"enable_thinking": False}, None),
    ]


def test_a_reply_cut_off_before_any_answer_goes_on_once(cadre):
    cut = stream(reasoning="Let me see", finish="length")
    served, hopeless = cadre(in_turn(cut, "Seven.")), cadre(cut)

    assert served.streamed(TASK) == "Seven."
    assert "Let me see" in served.large.requests[1]["messages"][-2]["content"]
    assert (hopeless.chat(TASK).choices[0].finish_reason, len(hopeless.large.requests)) == ("length", 2)
    assert cadre(in_turn(stream("Sev", finish="length"), "more")).streamed(TASK) == "Sev"


RESEARCH = [
    user("Look up:\n1. height of the Eiffel Tower\n2. height of Big Ben\n3. year that the Shard opened"),
    *step(
        (
            "web_search",
            {"query": "heights"},
            "The Eiffel Tower is 1,083.2 ft tall.\nBig Ben is 316 ft. It is a very fine clock.\nhttps://a.example/x",
        ),
        ("web_search", {"query": "Shard opened 2011"}, "The Shard was still being built in 2011."),
        ("web_fetch", {"url": "https://b.example/y"}, "Error: 404"),
    ),
]


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ('1. Eiffel Tower: 1083 ft (https://a.example/x).\n2. Big Ben: 316 ft, "a very fine clock". `x = 99`', None),
        ("Big Ben is 320 ft.", "320 is in no tool result. The closest passage: Big Ben is 316 ft."),
        ("Big Ben is 1,083 ft.", "about something else"),
        ("The Shard opened in 2011.", "had already guessed it"),
        ("See https://b.example/y.", "only failed to load"),
        ('It is "the finest clock ever".', "is in no tool result"),
    ],
)
def test_numbers_quotes_and_urls_are_checked_against_their_sources(answer, fault):
    found = correction_request(typed(RESEARCH), answer)

    assert fault in found if fault else found is None


def test_prose_that_the_turn_wrote_is_checked_too():
    wrote = step(("write", {"path": "notes.md", "content": "Big Ben is 999 ft."}, "Wrote 18 bytes"))

    assert "999" in correction_request(typed([*RESEARCH, *wrote]), "Written.")


def test_a_number_that_the_model_put_in_code_or_a_command_needs_no_source():
    edit = ("edit", {"path": "a.py", "oldText": "10", "newText": "TIMEOUT = 45"}, "Edited.")
    messages = [user("Raise the timeout"), *step(edit, ("bash", {"command": "serve --port 8123"}, "ok"))]

    assert correction_request(typed(messages), "It is now 45 seconds, on port 8123.") is None
    assert "46" in correction_request(typed(messages), "It is now 46 seconds.")


@pytest.mark.parametrize(
    ("prompt", "result", "right", "wrong"),
    [
        ("Run the suite", "700 passed, 550 skipped", "1,250 cases: 700 passed and 550 skipped.", "1,350 cases ran."),
        ("Suggest a timeout", "retries = 3", "A timeout of 30 seconds suits it.", "See https://a.example/timeouts."),
        ("Look at the client", "retries = 3", "You could add a timeout of 30 seconds.", "Its timeout is 30 seconds."),
        ("How long do we cache?", "TTL_S = 7200", "For 120 minutes.", "For 3600 seconds."),
        ("What share failed?", "ok 171, failed 19", "19 of 190, or 10%.", "17 failed."),
        ("How far is it?", "384,399 km", "About 384,400 km.", "It is 384,500 km."),
        ("Who is listed?", "\n".join("abcdefghijk"), "11 users.", "25 users."),
        ("And without a token?", "raise Unauthorized()", "The client gets HTTP 401.", "It waits 401 ms."),
        ("How do I reach it?", "PORT = 9000", "At http://127.0.0.1:9000/.", "At https://api.example/v1."),
    ],
)
def test_a_value_that_is_worked_out_proposed_or_common_knowledge_needs_no_source(prompt, result, right, wrong):
    messages = typed([user(prompt), *step(("bash", {}, result))])

    assert correction_request(messages, right) is None
    assert correction_request(messages, wrong)


@given(st.text("0123456789.,% sabout", max_size=30), st.text("0123456789., \n", max_size=30) | st.just("9" * 400))
def test_no_number_makes_the_check_fail(answer, result):
    found = correction_request(typed([user("Sum it"), *step(("bash", {}, result))]), f"Total: {answer} {result}0")

    assert found is None or "is in no tool result" in found


def test_an_unsourced_answer_gets_one_step_and_is_replaced(cadre):
    served = cadre(in_turn("Big Ben is 320 ft.", "Big Ben is 321 ft."))

    assert served.streamed(*RESEARCH) == "Big Ben is 321 ft."
    assert len(served.large.requests) == 2
    assert cadre(in_turn("Big Ben is 320 ft.", (400, {"error": "no"}))).streamed(*RESEARCH) == "Big Ben is 320 ft."


def test_an_answer_that_was_already_streamed_is_followed_by_its_correction(cadre):
    served = cadre(in_turn("It is 4470.", "It is KX-4471."))

    assert served.streamed(TASK, *step(("read", {}, FACT))) == "It is 4470.\n\nIt is KX-4471."


def test_a_question_about_the_world_gets_one_step_that_asks_for_a_search_and_is_then_checked(cadre):
    served = cadre(
        in_turn("In 1850.", stream(tool_calls=[("web_search", {"query": "Eiffel"})]), "In 1851.", "In 1889.")
    )
    question, offered = user("When was the Eiffel Tower built?"), tools("web_search")

    message = served.chat(question, tools=offered).choices[0].message
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "1889"}

    assert served.streamed(question, message.model_dump(), result, tools=offered) == "In 1889."
    _, asked, searched, last = (each["messages"] for each in served.large.requests)
    assert "Search with web_search" in asked[-1]["content"] and searched[: len(asked)] == asked
    assert "1851 is in no tool result" in last[-1]["content"]


def test_a_stream_that_breaks_late_is_started_again_after_what_was_said(cadre):
    served = cadre(in_turn([event({"content": "Half"}), 0.05], "Whole."))

    assert served.streamed(TASK) == "Half\n\nWhole."
    assert cadre(in_turn([event({"content": "Half"}), 0.05], "Half and half.")).streamed(TASK) == "Half and half."
