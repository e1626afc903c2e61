import asyncio
import re
import subprocess
import sys
from collections import Counter

import pytest
from scripted import llama_props, prompt_of, stream

import tryouts

SUMS = [(f"What is {n} + 1?", n + 1) for n in range(40)]


def adder(wait_s=0.0):
    async def respond(request):
        await asyncio.sleep(wait_s)
        return stream(f"It is {int(re.search(r'[0-9]+', prompt_of(request))[0]) + 1}")

    return respond


def joined(*servers):
    return ",".join(each.url for each in servers)


def host(server):
    return server.url.split("/")[2]


class Notes(tryouts.Progress):
    def __init__(self):
        self.text = ""

    def note(self, text):
        self.text += text + "\n"


def test_replicas_are_one_candidate_and_the_faster_takes_more(scripted, table):
    fast, slow = scripted(adder(0.01)), scripted(adder(0.2))

    (summary,) = tryouts.run(joined(slow, fast), table(SUMS)).summaries

    assert (summary.candidate, summary.attempts, summary.score.mean) == ("scripted", 40, 1)
    assert len(fast.requests) > 3 * len(slow.requests) > 0
    made = Counter(row.machine for row in tryouts.rows())
    assert made == {host(fast): len(fast.requests), host(slow): len(slow.requests)}
    assert summary.decode_tps is None  # they may be different hardware


def test_each_replica_gets_as_many_cases_at_once_as_it_has_slots(scripted, table):
    servers = [scripted(adder(0.05), routes=llama_props(slots=slots)) for slots in (1, 3)]

    tryouts.run(joined(*servers), table(SUMS))

    assert [each.peak for each in servers] == [1, 3]


def test_replicas_that_differ_are_refused_before_any_call(scripted, table):
    servers = [scripted(routes=llama_props(n_ctx=size)) for size in (4096, 8192)]

    with pytest.raises(tryouts.UsageError, match="its context is 8192, not 4096"):
        tryouts.run(joined(*servers), table(SUMS))
    with pytest.raises(tryouts.UsageError, match="named twice"):
        tryouts.run(joined(servers[0], servers[0]), table(SUMS))

    assert not any(each.requests for each in servers)


def test_the_work_of_a_replica_that_fails_goes_to_the_others(scripted, table):
    def breaks(request):
        failing.probes = len(failing.requests) > 2
        return (400, {"error": "it broke"}) if failing.probes else adder()(request)

    failing, sound, absent, notes = scripted(breaks), scripted(adder(0.02)), scripted(), Notes()
    absent.stop()

    result = tryouts.run(joined(absent, failing, sound), table(SUMS), progress=notes)

    assert result.ok
    assert sorted(each["status"] for each in tryouts.attempts()) == ["completed"] * 40
    assert all(f"goes on without {host(each)}" in notes.text for each in (absent, failing))


def test_a_run_fails_when_no_replica_answers(scripted, table):
    servers = [scripted(), scripted()]
    for each in servers:
        each.stop()

    assert "Cannot reach" in "".join(tryouts.run(joined(*servers), table(SUMS)).failures.values())


def test_named_replicas_go_on_from_the_work_of_one_server(scripted, table):
    one, other = scripted(adder()), scripted(adder())
    tryouts.run(f"mine={one.url}", table(SUMS), limit=10)

    assert tryouts.run(f"mine={joined(other, one)}", table(SUMS)).new == 30


def test_a_model_that_is_named_once_holds_for_all(scripted, table):
    servers = [scripted(adder(0.01), models=("a", "b")) for _ in range(2)]

    tryouts.run(f"{joined(*servers)}#b", table(SUMS))

    assert [{request["model"] for request in each.requests} for each in servers] == [{"b"}, {"b"}]


def test_speed_times_each_replica_apart(scripted):
    servers = [scripted("one two three") for _ in range(2)]

    result = tryouts.speed(joined(*servers), prompts=["short"], repeats=2)

    assert [(each.candidate, each.timed) for each in result.measurements] == [
        (f"scripted on {host(each)}", 2) for each in servers
    ]


def test_a_run_with_no_cluster_never_imports_dask(scripted, table):
    code = "import sys, tryouts; tryouts.run(*sys.argv[1:]); sys.exit('dask' in sys.modules)"

    subprocess.run([sys.executable, "-c", code, joined(scripted(), scripted()), table(SUMS[:2])], check=True)
