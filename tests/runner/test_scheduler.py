"""One slow reply holds up only its own slot, and a run tells what it does as events."""

import asyncio

import pytest
from scripted import llama_props, prompt_of

import tryouts


class HoldsOneReply:
    """Holds back the reply to the first request until `others` more have come, or else for five seconds."""

    def __init__(self, others, reply="1"):
        self.others, self.reply, self.prompts, self.passed_it = others, reply, [], None

    async def __call__(self, request):
        self.prompts.append(prompt_of(request))
        if len(self.prompts) == 1:
            for _ in range(500):
                if len(self.prompts) <= self.others:
                    await asyncio.sleep(0.01)
            self.passed_it = len(self.prompts) - 1
        return self.reply


def questions(count, topic="Q"):
    return [(f"{topic} {n}", 1) for n in range(count)]


def test_the_next_task_starts_while_a_slow_reply_ends(scripted, table):
    respond = HoldsOneReply(others=11)
    server = scripted(respond, routes=llama_props(slots=4))

    result = tryouts.run(server.url, [table(questions(6, name), f"{name}.csv") for name in "ab"])

    assert (respond.passed_it, result.calls) == (11, 12)
    assert [summary.score.mean for summary in result.summaries] == [1, 1]


def test_the_next_round_starts_while_a_slow_reply_ends_and_nothing_is_asked_twice(scripted, table):
    respond = HoldsOneReply(others=40)  # the first round has 8 cases
    servers = [
        scripted(each, models=[name], routes=llama_props(slots=4)) for name, each in (("a", respond), ("b", "1"))
    ]

    result = tryouts.run([server.url for server in servers], table(questions(120)))

    assert respond.passed_it >= 40 and servers[0].peak <= 4
    assert len(respond.prompts) == len(set(respond.prompts)) == 120
    assert (result.calls, [summary.attempts for summary in result.summaries]) == (240, [120, 120])


@pytest.mark.parametrize(("max_calls", "passed_it"), [(None, 31), (400, 7)])
def test_a_race_runs_ahead_of_a_slow_reply_unless_its_calls_are_counted(scripted, table, max_calls, passed_it):
    respond = HoldsOneReply(others=31)
    servers = [
        scripted(each, models=[name], routes=llama_props(slots=4)) for name, each in (("a", respond), ("b", "0"))
    ]

    result = tryouts.pick([server.url for server in servers], table(questions(200)), max_calls=max_calls)

    assert (result.winner, respond.passed_it) == ("a", passed_it)
    assert len(respond.prompts) == len(set(respond.prompts))


def test_a_task_with_a_deadline_shares_the_server_with_no_other(scripted, table, tmp_path):
    (tmp_path / "timed").mkdir()
    cases = "".join(f'[[cases]]\nprompt = "T {n}"\nexpected = "1"\n' for n in range(3))
    (tmp_path / "timed/task.toml").write_text(f'title = "T"\n[defaults]\ndeadline_s = 60\n{cases}')
    server = scripted(lambda _: asyncio.sleep(0.02, "1"), routes=llama_props(slots=4))

    tryouts.run(server.url, [table(questions(9, "a"), "a.csv"), "timed", table(questions(9, "b"), "b.csv")])

    assert [row.concurrency for row in tryouts.rows(tasks="timed")] == [1, 1, 1]
    assert server.peak == 4


def test_a_run_emits_typed_events(scripted, table):
    class Recording(tryouts.Progress):
        def on_event(self, event):
            if not isinstance(event, tryouts.Note | tryouts.TokensWritten):
                events.append(event)

    events = []
    tryouts.run(scripted("1").url, table([("One?", 1), ("Two?", 2)]), progress=Recording())

    saved = [event for event in events if isinstance(event, tryouts.AttemptSaved)]
    assert (events[0], events[-1]) == (tryouts.StepStarted("scripted on questions", 2), tryouts.StepEnded())
    assert events.count(tryouts.StepAdvanced()) == 2
    assert sorted((event.candidate, event.task, event.attempt.reply, event.score) for event in saved) == [
        ("scripted", "questions", "1", 0),
        ("scripted", "questions", "1", 1),
    ]


@pytest.mark.parametrize("solvers", [["likelihood"], ["likelihood", "chat"]])
def test_a_missing_chat_template_is_pointed_out_only_if_a_task_would_use_one(scripted, table, capsys, solvers):
    fallback = (
        "{%- for message in messages -%}"
        "{{- '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' -}}"
        "{%- endfor -%}{%- if add_generation_prompt -%}{{- '<|im_start|>assistant\\n' -}}{%- endif -%}"
    )
    server = scripted("A", routes=llama_props(chat_template=fallback))
    rows, header = [("Which purrs?", "cat", "dog", "A")], ("question", "A", "B", "answer")
    tasks = [f"{table(rows, f'{solver}.csv', header)}:solver={solver}" for solver in solvers]

    tryouts.run(server.url, tasks, progress=tryouts.TerminalProgress())

    assert ("it has no chat template" in capsys.readouterr().err) == ("chat" in solvers)
