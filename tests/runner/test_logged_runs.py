import asyncio
import gzip
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from logs import ORDER_TOOL, called, history_key, pair, replayer, result, said, system, user, write_log
from scripted import llama_props, stream

import tryouts


def chat(guest, turns=3):
    messages = [system("Help with orders."), user(f"Guest {guest}: where are my parcels?")]
    for n in range(turns):
        messages += [
            called("get_order", f"c{n}", number=f"A{guest}-{n}"),
            result(f"parcel {n} is late. " * 20, f"c{n}"),
        ]
    return [*messages, said("All of your parcels are late, and I am very sorry to have to say so.")]


def log_of(chats):
    return write_log({"model": "hosted", "tools": [ORDER_TOOL], "messages": messages} for messages in chats)


def test_a_case_is_sent_as_the_app_sent_it(scripted):
    server, messages = scripted("{}"), chat(0)[:4]
    fields = {"tools": [ORDER_TOOL], "tool_choice": "none", "response_format": {"type": "json_object"}}
    fields |= {"temperature": 0.3, "max_tokens": 50, "stop": ["END"]}
    log = write_log([pair(messages, said("{}"), user="someone", slot_save_path="x", **fields)])

    tryouts.run([server.url], log)
    tryouts.run([server.url], log, settings=tryouts.Settings(temperature=1))

    sent = server.requests[0]
    assert history_key(sent["messages"]) == history_key(messages) and sent["messages"][-1]["tool_call_id"] == "c0"
    assert {name: sent[name] for name in fields} == fields and not {"user", "slot_save_path"} & sent.keys()
    assert server.requests[-1]["temperature"] == 1


def test_the_turns_of_a_conversation_go_in_order_while_conversations_go_side_by_side(scripted):
    chats = [chat(guest, 2 + guest) for guest in range(6)]
    replay, seen, busy = replayer(chats), {}, set()

    async def respond(request):
        guest = request["messages"][1]["content"]
        seen.setdefault(guest, []).append((len(request["messages"]), guest in busy))
        busy.add(guest)
        await asyncio.sleep(0.02)
        busy.discard(guest)
        return replay(request)

    server = scripted(respond, routes=llama_props(slots=4))
    tryouts.run([server.url], log_of(chats), concurrency=4)

    assert server.peak == 4 and len(seen) == 6
    assert all(turns == [(2 + 2 * n, False) for n in range(len(turns))] for turns in seen.values())


def test_tool_calls_show_in_failures_and_exports_and_the_figure_is_called_agreement(scripted, cli):
    chats = [chat(0, 2), chat(1, 2)]
    right, wrong = scripted(replayer(chats)), scripted(replayer(chats, lambda given: {"number": given["number"] + "9"}))

    shown = cli("run", f"right={right.url}", f"wrong={wrong.url}", "--tasks", log_of(chats))

    assert "Agreement" in shown.stdout and "2 ungraded" in shown.stdout and "No rule grades prose" in shown.stderr
    assert "Agreement" in cli("compare", "right", "wrong").stdout
    for text in (cli("failures").stdout, cli("export", "--format", "markdown").stdout):
        assert 'get_order({"number": "A0-19"})' in text and 'get_order({"number": "A0-1"})' in text
        assert "is 'A0-19', where the log has 'A0-1'" in text
    row = next(row for row in tryouts.rows(candidates="wrong") if "A1-1" in row.expected)
    assert (row.prompt_role, row.logged, row.tool_calls[0].name) == ("tool", True, "get_order")
    assert row.history[-1].tool_calls[0].arguments == '{"number": "A1-0"}'
    assert len(json.loads(cli("tasks", "show", "log.jsonl", "--json").stdout)["cases"][1]["messages"]) == 4


def test_a_model_that_calls_a_tool_in_place_of_every_text_does_not_pass_for_want_of_a_judge(scripted):
    chats = [chat(guest, 1) for guest in range(40)]
    replay = replayer(chats)
    eager = scripted(
        lambda sent: replay(sent) if len(sent["messages"]) == 2 else stream(tool_calls=[("get_order", {})])
    )

    found = tryouts.pick([f"eager={eager.url}", f"good={scripted(replay).url}"], log_of(chats), fail_under=80)

    assert {one.name: (one.side, one.mean) for one in found.gate.entrants} == {
        "eager": ("below", 0.5),
        "good": ("above", 1),
    }


def test_a_log_that_grew_runs_only_its_new_turns(scripted):
    server = scripted(replayer([chat(0, 5), chat(1)]))
    tryouts.run([f"a={server.url}"], log_of([chat(0, 5)[:7]]))

    outcome = tryouts.run([f"a={server.url}"], log_of([chat(1), chat(0, 5)]))

    assert outcome.reused == 3 and not any(row.retired for row in tryouts.rows())


def test_the_store_holds_each_message_once_and_mends_a_damaged_one(scripted):
    messages = chat(0, 60)
    server, log = scripted(replayer([messages])), log_of([messages])
    tryouts.run([f"a={server.url}"], log)

    with closing(sqlite3.connect(".tryouts/results.sqlite")) as db:
        assert "".join(db.iterdump()).count("parcel 0 is late. " * 20) == 2  # as a prompt, and as history
        db.executescript("UPDATE shared_parts SET earlier = key")
    assert all("damaged" in row.prompt for row in tryouts.rows())
    tryouts.run([f"a={server.url}"], log)
    assert sorted(len(row.history) for row in tryouts.rows()) == list(range(1, 123, 2))


def test_a_bundle_keeps_a_logs_text_only_if_asked(scripted, cli):
    tryouts.run([f"a={scripted(replayer([chat(0)])).url}"], log_of([chat(0)]))
    cli("bundle", "--out", "plain.zip")
    cli("bundle", "--out", "own.zip", "--own-text")

    for name in ("plain", "own"):
        assert (
            "Agreement" in cli("import", f"{name}.zip", "--store", name).stdout + cli("results", "--store", name).stdout
        )
    assert not re.search(
        rb"parcel|orders|hosted", b"".join(path.read_bytes() for path in Path("plain").glob("results.*"))
    )
    assert {row.history for row in tryouts.rows("own")} == {row.history for row in tryouts.rows()}


def test_a_server_that_replays_a_real_log_agrees_on_every_call_unless_it_changes_a_fact(scripted, shared):
    with gzip.open(shared / "datasets/tau_airline/conversations.jsonl.gz") as file:
        entries = [*map(json.loads, file)][::10]
    chats, log = [entry["messages"] for entry in entries], write_log(entries)

    def one_digit_changed(arguments):
        return re.sub(r"(?<!\\u...)[1-8]", lambda digit: str(int(digit[0]) + 1), json.dumps(arguments), count=1)

    same, other = scripted(replayer(chats)), scripted(replayer(chats, one_digit_changed))
    tryouts.run([f"same={same.url}", f"other={other.url}"], log)

    rows = [row for row in tryouts.rows() if row.tool_calls]
    assert len(rows) > 200
    for row in rows:
        is_changed = row.candidate == "other" and re.search("[1-8]", row.expected.splitlines()[-1])
        assert row.score == (0 if is_changed else 1), row
