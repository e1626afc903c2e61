import gzip
import json
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st
from logs import ORDER_TOOL, called, load_log, pair, pairs, result, said, system, user, write_log
from scripted import stream

from tryouts import Message, UsageError
from tryouts.records import Image, Settings, Text
from tryouts.tasks.catalog import Catalog
from tryouts.tasks.logs import entries, lines
from tryouts.tasks.logs.cases import log_task

ORDER = [
    system("Help with orders."),
    user("Where is A7?"),
    called("get_order", id="c1") | {"content": "Let me look."},
    result("in transit"),
    said("It is on its way."),
]
ORDER[2]["tool_calls"][0]["function"]["arguments"] = '{"id":"A7"}'
SCHEMA = ORDER_TOOL["function"]["parameters"]
PICTURE = "data:image/png;base64,iVBORw0KGgo="


def events(*objects):
    return "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in objects)


def as_chat_streams():
    first, second = pairs(ORDER, tools=[ORDER_TOOL], stream=True)
    call = b"".join(stream("Let me look.", tool_calls=[("get_order", '{"id":"A7"}')])).replace(b"call0", b"c1")
    return [first | {"response": call.decode()}, second | {"response": b"".join(stream("It is on its way.")).decode()}]


def as_batch():
    made = list(enumerate(pairs(ORDER, tools=[ORDER_TOOL])))
    inputs = [{"custom_id": f"r{n}", "url": "/v1/chat/completions", "body": each["request"]} for n, each in made]
    outputs = [{"custom_id": f"r{n}", "response": {"status_code": 200, "body": each["response"]}} for n, each in made]
    return inputs + outputs


def as_messages(how="whole"):
    call = {"type": "tool_use", "id": "c1", "name": "get_order", "input": {"id": "A7"}}
    first = [{"type": "thinking", "thinking": "Hm.", "signature": "x"}, {"type": "text", "text": "Let me look."}, call]
    second = [{"type": "text", "text": "It is on "}, {"type": "text", "text": "its way.", "citations": []}]
    turns = [
        user("Where is A7?"),
        said(first),
        user([{"type": "tool_result", "tool_use_id": "c1", "content": "in transit"}]),
    ]
    prompt = [{"type": "text", "text": "Help with orders.", "cache_control": {"type": "ephemeral"}}]
    body = {"model": "hosted", "system": prompt, "tools": [{"name": "get_order", "input_schema": SCHEMA}]}
    if how == "conversation":
        return [body | {"messages": [*turns, said(second)]}]
    requests = [body | {"messages": turns[:1]}, body | {"messages": turns}]
    responses = [{"type": "message", "content": blocks, "stop_reason": "end_turn"} for blocks in (first, second)]
    if how == "batch":
        outputs = [
            {"custom_id": str(n), "result": {"type": "succeeded", "message": m}} for n, m in enumerate(responses)
        ]
        return [{"custom_id": str(n), "params": request} for n, request in enumerate(requests)] + outputs
    if how == "stream":
        responses[0] = events(
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Let me look."}},
            {"type": "content_block_start", "index": 1, "content_block": call | {"input": {}}},
            {"type": "content_block_delta", "index": 1, "delta": {"partial_json": '{"id":'}},
            {"type": "content_block_delta", "index": 1, "delta": {"partial_json": '"A7"}'}},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
        )
    return [{"request": request, "response": response} for request, response in zip(requests, responses, strict=True)]


def as_responses(how="whole"):
    def text(words):
        return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": words}]}

    call = {"type": "function_call", "call_id": "c1", "name": "get_order", "arguments": '{"id":"A7"}'}
    first, output = [{"type": "reasoning"}, text("Let me look."), call], {"type": "function_call_output"}
    output |= {"call_id": "c1", "output": "in transit"}
    tool = {"type": "function", "name": "get_order", "parameters": SCHEMA}
    body = {"model": "hosted", "instructions": "Help with orders.", "tools": [tool]}
    responses = [
        {"id": "r1", "output": first},
        {"id": "r2", "status": "completed", "output": [text("It is on its way.")]},
    ]
    requests = [body | {"input": "Where is A7?"}, body | {"input": [user("Where is A7?"), *first, output]}]
    if how == "conversation":
        return [body | {"input": [*requests[1]["input"], text("It is on its way.")]}]
    if how == "kept":
        requests[1] = body | {"previous_response_id": "r1", "input": [output]}
    if how == "stream":
        responses = [events({"type": "response.completed", "response": each}) for each in responses]
    return [{"request": request, "response": response} for request, response in zip(requests, responses, strict=True)]


SHAPES = {
    "pairs": pairs(ORDER, tools=[ORDER_TOOL], user="someone", store=True),
    "newest first": pairs(ORDER, tools=[ORDER_TOOL])[::-1],
    "bodies as text": [
        {key: json.dumps(body) for key, body in each.items()} for each in pairs(ORDER, tools=[ORDER_TOOL])
    ],
    "growing": [{"model": "hosted", "tools": [ORDER_TOOL], "messages": ORDER[:end]} for end in (3, 5)],
    "streams": as_chat_streams(),
    "batch": as_batch(),
    **{f"messages {how}": as_messages(how) for how in ("whole", "conversation", "batch", "stream")},
    **{f"responses {how}": as_responses(how) for how in ("whole", "conversation", "kept", "stream")},
    "responses kept, newest first": as_responses("kept")[::-1],
}


def essence(task):
    cases = sorted(task.cases, key=lambda case: len(case.messages))
    return [(case.content_hash(Settings()), case.expected, case.logged, case.tags, case.group) for case in cases]


def groups(task):
    return len({case.group for case in task.cases})


def test_each_reply_is_a_case_with_the_history_before_it():
    first, second = load_log([{"model": "hosted", "tools": [ORDER_TOOL], "messages": ORDER, "reward": 1}]).cases

    assert (first.expected, second.expected) == ('Let me look.\nget_order({"id":"A7"})', "It is on its way.")
    assert [message.role for message in second.messages] == ["system", "user", "assistant", "tool"]
    assert second.messages[:2] == first.messages and second.tools == (ORDER_TOOL,)
    assert first.logged.model == "hosted" and first.group == second.group


@pytest.mark.parametrize("shape", SHAPES)
def test_a_conversation_gives_the_same_cases_however_it_was_logged(shape):
    whole = load_log([{"model": "hosted", "tools": [ORDER_TOOL], "messages": ORDER}])
    task = load_log(SHAPES[shape])

    assert essence(task) == essence(whole) and "Left out" not in " ".join(task.notes)


@pytest.mark.parametrize(
    "save",
    [
        lambda lines: gzip.compress("\n".join(lines).encode()),
        lambda lines: "\r\n\r\n".join(lines).encode("utf-8-sig"),
        lambda lines: "\n".join(lines).encode("utf-16"),
        lambda lines: ("[\n" + ",\n".join(lines) + "\n]").encode(),
        lambda lines: json.dumps([*map(json.loads, lines)], indent=2).encode(),
        lambda lines: "\n".join(line[:-1] + ', "cost": NaN, "note": "\\ud83d"}' for line in lines).encode(),
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(save):
    Path("saved.json").write_bytes(save([*map(json.dumps, SHAPES["pairs"])]))

    assert essence(Catalog().load("saved.json")) == essence(load_log(SHAPES["pairs"]))


def test_every_api_gives_its_image_its_tool_choice_and_its_format():
    shape, forced = {"name": "reply", "schema": SCHEMA}, {"type": "function", "function": {"name": "get_order"}}
    chat = {"messages": [user([{"type": "image_url", "image_url": {"url": PICTURE, "detail": "low"}}])]}
    chat |= {
        "tools": [ORDER_TOOL],
        "tool_choice": forced,
        "response_format": {"type": "json_schema", "json_schema": shape},
    }
    source = {"type": "base64", "media_type": "image/png", "data": PICTURE.partition(",")[2]}
    claude = {
        "messages": [user([{"type": "image", "source": source}])],
        "tool_choice": {"type": "tool", "name": "get_order"},
    }
    claude |= {
        "tools": [{"name": "get_order", "input_schema": SCHEMA}],
        "output_config": {"format": {"schema": SCHEMA}},
    }
    newer = {"input": [user([{"type": "input_image", "image_url": PICTURE}])], "text": {"format": shape}}
    newer |= {
        "tools": [{"type": "function", **ORDER_TOOL["function"]}],
        "tool_choice": {"type": "function", "name": "get_order"},
    }

    for case in load_log({"request": body, "response": '{"id": "A7"}'} for body in (chat, claude, newer)).cases:
        assert case.messages == (Message("user", (Image(PICTURE),)),) and case.response_schema == SCHEMA
        assert case.settings.extra == {"tool_choice": forced, "response_format": chat["response_format"]}
    assert load_log([pair([user([{"type": "text", "text": "Hi"}])], said("Ho"))]).cases[0].messages[0].parts == (
        Text("Hi"),
    )


def test_what_cannot_be_a_case_is_left_out_and_named():
    good, cut = pair([user("One?")], said("1")), pair([user("Two?")], said("It is"))
    cut["response"]["choices"][0]["finish_reason"] = "length"
    audio = pair([user([{"type": "input_audio", "input_audio": {}}])], said("Hm"))
    path = Path(write_log([good, good | {"status": 429}, cut, audio, as_responses("kept")[1], pair([{"role": 7}], {})]))
    path.write_text(path.read_text() + json.dumps(good)[:30])

    task = Catalog().load(path)

    assert len(task.cases) == 1
    for words in ("failed (line 2)", "cut off (line 3)", "has (line 4)", "in the log (line 5)", "read (line 6, 7: "):
        assert words in task.notes[-1]


@pytest.mark.parametrize("half", [slice(2), slice(2, 4)])
def test_half_a_batch_says_how_to_add_the_other(half):
    with pytest.raises(UsageError, match="its input and its output into one file"):
        load_log(as_batch()[half])


@pytest.mark.parametrize("columns", [{"expected": "3", "prompt": "2+1?"}, {"check": "number"}, {"tags": ["sums"]}])
def test_a_table_with_messages_is_still_a_table(columns):
    [case] = load_log([{"messages": [user("1+1?"), said("2")], **columns}]).cases

    assert case.logged is None and case.check


@pytest.mark.parametrize("form", [pairs, lambda messages: [{"messages": messages}]])
@pytest.mark.parametrize("opening", [[user("Hi"), said("Hello!")], []])
def test_conversations_stay_apart_even_if_they_open_alike(form, opening):
    chats = [[*opening, user(f"I am guest {n}"), said("Welcome"), user("Thanks"), said("Bye")] for n in range(20)]

    task = load_log(entry for chat in chats for entry in form(chat))

    later = [case for case in task.cases if case.prompt != "Hi"]
    assert groups(task) == 20 and len(later) == 40
    assert all(first.group == second.group for first, second in zip(later[::2], later[1::2], strict=True))


def test_examples_in_a_prompt_are_not_asked_again_and_again_and_join_nothing():
    chats = [[user("Ticket: lost"), said("shipping"), user(f"Ticket {n}"), said("bug")] for n in range(100)]

    assert len((saved := load_log({"messages": chat} for chat in chats)).cases) <= 105 and groups(saved) >= 96
    assert groups(load_log(pair(chat[:-1], chat[-1]) for chat in chats)) == 100


def test_a_conversation_is_one_sample_though_the_app_rewrites_its_prompt_and_drops_old_turns():
    entries = []
    for guest in range(3):
        chat = [each for n in range(9) for each in (user(f"{guest} asks {n}"), said(f"Answer {n}"))]
        entries += [
            pair([system(f"It is 9:0{n}."), *chat[max(0, 2 * n - 4) : 2 * n + 1]], chat[2 * n + 1]) for n in range(9)
        ]

    assert groups(load_log(entries)) == 3


def test_uses_are_told_apart_whatever_is_filled_into_their_prompts():
    entries = []
    for n, name in enumerate(["Alice", "Bob Ray", "Chen", "Dana", "Émile", "Alice"] * 3):
        preamble = f"You work for Acme. Today is {['Monday', 'Friday'][n % 2]}, 2025-03-{n + 1:02}. You talk to {name}."
        passage = " ".join(f"Fact {'x' * n}{'y' * k} holds." for k in range(1, 30))
        prompts = ["Classify the ticket.", "Summarise the ticket in a line.", f"Answer from this passage:\n{passage}"]
        entries += [pair([system(f"{preamble} {prompt}"), user(f"T{n}")], said("bug")) for prompt in prompts]
        entries.append(pair([user(f"Translate to French: word {n}")], said("mot")))
        entries.append(pair([user(f"Where is {n}?")], said("Here"), tools=[ORDER_TOOL]))

    names = ["classify the ticket", "summarise the ticket in a line", "answer from this passage", "translate to french"]
    assert [case.tags for case in load_log(entries).cases] == [(name,) for name in (*names, "get_order")] * 18


def test_a_short_reply_among_prose_is_prose_and_among_labels_is_a_label():
    long = "That depends on where you live, and on when the parcel left our warehouse."
    talk = [pair([system("Chat."), user(f"Q{n}")], said(reply)) for n, reply in enumerate([long, "Sure", long])]
    labels = [pair([system("Sort it."), user(f"Q{n}")], said(reply)) for n, reply in enumerate(["Sure", "Unsure"] * 2)]

    assert [bool(case.check) for case in load_log(talk + labels).cases] == [False] * 3 + [True] * 4


def test_memory_grows_with_a_conversation_and_not_with_its_square():
    def peak(turns):
        chat = [each for n in range(turns) for each in (user(f"Question {n}"), said(f"It is {n}"))]
        name = write_log([{"messages": chat}])
        tracemalloc.start()
        try:
            assert len(Catalog().load(name).cases) == turns
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(2)
    assert peak(1600) < 4.6 * peak(400)


def _places(value, path=()):
    yield path
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from _places(item, (*path, key))


@settings(max_examples=400)
@given(st.data(), st.sampled_from([None, 7, "", "x", [], [7], [{}], {}, {"a": []}, True]))
def test_any_wrong_value_is_read_or_left_out(data, wrong):
    entries = json.loads(json.dumps(SHAPES[data.draw(st.sampled_from(sorted(SHAPES)))]))
    *path, last = data.draw(st.sampled_from([place for place in _places(entries) if place[1:]]))
    holder = entries
    for key in path:
        holder = holder[key]
    holder[last] = wrong

    task = log_task(Path("log.jsonl"), enumerate([*entries, pair([user("One?")], said("1"))], 1))

    assert any(case.expected == "1" for case in task.cases)
    assert all(isinstance(case.prompt, str) and case.content_hash(Settings()) for case in task.cases)


def test_the_shared_logs_load(shared):
    kinds = {}
    for path in sorted((shared / "cases/logs").iterdir()):
        task = Catalog().load(path)
        assert all(case.logged for case in task.cases) and "Left out" not in task.notes[-1]
        kinds[path.stem] = task.cases[0].check and task.cases[0].check.__struct_config__.tag
    assert (kinds["fenced-json"], kinds["invoices"], kinds["tool-turns"]) == ("json", "json", "tool-calls")


def test_a_real_log_loads_as_it_is(shared):
    task = Catalog().load(shared / "datasets/tau_airline/conversations.jsonl.gz")

    # Two of its 200 conversations have the same first two turns, so they are one sample.
    assert (len(task.cases), sum(case.expects_calls for case in task.cases), groups(task)) == (2454, 1164, 199)
    assert {case.tags for case in task.cases} == {("airline agent policy",)}


@pytest.mark.parametrize("entries", [[{"messages": ORDER}], pairs(ORDER)])
def test_a_call_of_a_tool_that_no_candidate_would_be_offered_is_left_out(entries):
    task = load_log(entries)

    assert [case.expected for case in task.cases] == ["It is on its way."]
    assert "1 line that called a tool that the request's `tools` do not define" in task.notes[-1]


def test_a_log_of_too_many_lines_is_refused_before_they_are_parsed_but_an_indented_one_is_read(monkeypatch):
    conversations = [{"messages": [user(f"Say {n}."), said(str(n))]} for n in range(11)]
    Path("long.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in conversations))
    Path("indented.json").write_text(json.dumps(conversations, indent=2))
    monkeypatch.setattr(lines, "MAX_LINES", 10)

    with pytest.raises(UsageError, match="more than 10 lines"):
        next(entries._entries(Path("long.jsonl")))
    assert len(Catalog().load("indented.json").cases) == 11


def numbered_log(name, count, ending="\n"):
    text = "\n".join(json.dumps({"messages": [user(f"Say {n}."), said(str(n))]}) for n in range(count)) + ending
    Path(name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return name


@pytest.mark.parametrize("name", ["log.jsonl", "log.jsonl.gz"])
@pytest.mark.parametrize("ending", ["\n", ""])
def test_the_limit_on_lines_is_exact(monkeypatch, name, ending):
    monkeypatch.setattr(lines, "MAX_LINES", 30)

    assert [case.expected for case in Catalog().load(numbered_log(name, 30, ending)).cases] == [*map(str, range(30))]
    with pytest.raises(UsageError, match="more than 30 lines"):
        Catalog().load(numbered_log(name, 31, ending))


@pytest.mark.parametrize("name", ["log.jsonl", "log.jsonl.gz"])
def test_the_lines_of_an_ordinary_log_are_not_counted_before_they_are_read(monkeypatch, name):
    monkeypatch.delattr(lines.LogFile, "_count_remaining_lines")

    assert sum(1 for _ in entries.open_log(Path(numbered_log(name, 25_000)))) == 25_000


def test_a_huge_log_is_refused_early_even_if_its_first_lines_are_long(monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINES", 1000)
    long = json.dumps({"messages": [user("Say it. " * 1000), said("it")]})
    Path("log.jsonl").write_text(f"{long}\n" * 30 + "{}\n" * 2000)
    read = []

    with pytest.raises(UsageError, match="more than 1,000 lines"):
        read.extend(entries.open_log(Path("log.jsonl")))
    assert len(read) < 40


def test_a_log_that_unpacks_to_far_more_than_any_real_one_is_refused():
    Path("bomb.jsonl.gz").write_bytes(gzip.compress(b"\n" * (8 << 20)))

    with pytest.raises(UsageError, match="unpacks to over 500 times"):
        Catalog().load("bomb.jsonl.gz")


def half_a_batch(id, question=None, answer=None):
    made = pair([user(question or "")], said(answer or ""))
    return {"custom_id": id} | ({"body": made["request"]} if question else {"response": {"body": made["response"]}})


def test_joined_batches_never_pair_a_request_with_the_reply_to_another():
    france, norway, peru = half_a_batch("1", "France?"), half_a_batch("1", "Norway?"), half_a_batch("2", "Peru?")
    paris, oslo, lima = (half_a_batch(id, answer=city) for id, city in [("1", "Paris"), ("1", "Oslo"), ("2", "Lima")])

    in_turn = load_log([france, france, paris, norway, oslo])
    mixed = load_log([france, norway, peru, paris, oslo, lima])

    assert [(case.prompt, case.expected) for case in in_turn.cases] == [("France?", "Paris"), ("Norway?", "Oslo")]
    assert [(case.prompt, case.expected) for case in mixed.cases] == [("Peru?", "Lima")]
    assert "4 lines that shared a `custom_id` with another batch (line 1, 2, 4, ...)" in mixed.notes[-1]


@pytest.mark.parametrize(
    ("given", "ids"), [("a a a", "a a-2 a-3"), ("a a a-2", "a a-2 a-2-2"), ("a a-2 a", "a a-2 a-3")]
)
def test_each_case_gets_an_id_of_its_own(given, ids):
    task = load_log({"id": id, "messages": [user(f"Say {n}."), said(str(n))]} for n, id in enumerate(given.split()))

    assert [case.id for case in task.cases] == ids.split()
