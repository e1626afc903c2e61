import asyncio
import json
import re
import socket
import ssl
import sys
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import dask
import logs
import psutil
import pytest
from machines import HUB, Machines, Network, joined, until
from pictures import draw_receipt, images_in
from scripted import Scripted, prompt_of, stream

import tryouts
from tryouts.cluster.access import make_credentials
from tryouts.cluster.nodes import workers
from tryouts.cluster.task_archive import pack, unpack

SUMS = [(f"What is {n} + 1?", n + 1) for n in range(40)]
KEY = "a-key-that-only-the-workers-have"


def timeable(*_):
    events = stream("hard to say")
    return [*events[:2], 0.05, *events[2:]]


async def add(request):
    await asyncio.sleep(0.02)
    number = re.search(r"(\d+) \+ 1", prompt_of(request))
    return stream(f"It is {int(number[1]) + 1}") if number else timeable()


class Notes(tryouts.Progress):
    def __init__(self):
        self.text = ""

    def note(self, text):
        self.text += text + "\n"


@pytest.fixture(scope="module")
def _pair(tmp_path_factory):
    """Workers a and b. Each has its own servers for `good` and `odd`, and only b has `poor`."""
    machines = Machines(tmp_path_factory.mktemp("cluster"), patience_s=20)
    machines.servers = servers = {name: Scripted(add) for name in ("a", "b")}
    servers |= {"poor": Scripted(timeable, models=["poor"]), "other": Scripted(add, models=["other"])}
    try:
        machines.scheduler()
        own = {
            "a": [f"good={servers['a'].url}", f"odd={servers['a'].url}"],
            "b": [f"good={servers['b'].url}", f"odd={servers['other'].url}", f"poor={servers['poor'].url}"],
        }
        machines.workers = [machines.worker(name, *own[name], WORKER=name, MODEL_KEY=KEY) for name in own]
        joined(*machines.workers)
        yield machines
    finally:
        machines.stop()
        for server in servers.values():
            server.stop()


@pytest.fixture
def pair(_pair, monkeypatch):
    for name, value in _pair.environment.items():
        monkeypatch.setenv(name, value)
    for server in _pair.servers.values():
        server.requests.clear()
        server.peak = 0
    return _pair


@pytest.fixture
def machines(tmp_path):
    (tmp_path / "machines").mkdir()
    yield (machines := Machines(tmp_path / "machines", patience_s=3))
    machines.stop()


def machines_by_candidate():
    found = {}
    for row in tryouts.rows():
        found.setdefault(row.candidate, set()).add(row.machine)
    return found


def test_cases_go_where_their_candidate_can_run(pair, table):
    notes = Notes()

    result = tryouts.run(["good", "poor"], table(SUMS), cluster=pair.address, repeats=2, progress=notes)

    assert {each.candidate: (each.attempts, each.score.mean) for each in result.summaries} == {
        "good": (80, 1),
        "poor": (80, 0),
    }
    assert machines_by_candidate()["poor"] == {"b"}
    assert "poor cannot run on a" in notes.text
    again = tryouts.run(["good", "poor"], table(SUMS), cluster=pair.address, repeats=2)
    assert (again.calls, again.reused, again.new) == (20, 160, 0)


def test_a_worker_gives_a_failed_reply_its_second_try(pair, table):
    tryouts.run("poor", table(SUMS[:2]), cluster=pair.address, settings=tryouts.Settings(tries=2))

    assert [len(request["messages"]) for request in pair.servers["poor"].requests].count(3) == 2
    assert [row.marks for row in tryouts.rows()] == [("try_2",)] * 2


def test_images_reach_a_worker_s_model_and_stay_in_the_store(pair, table):
    draw_receipt("scans/tea.png", {"tea": 1})
    rows = [(*row, "scans/tea.png") for row in SUMS[:2]]
    tryouts.run("poor", table(rows, header=("prompt", "expected", "image")), cluster=pair.address)

    sent = [Path("scans/tea.png").read_bytes()]
    assert [images_in(request) for request in pair.servers["poor"].requests] == [sent] * 2
    assert [path.read_bytes() for path in Path(".tryouts/images").iterdir()] == sent


def test_a_logged_turn_reaches_a_worker_s_model_with_its_history_and_its_tools(pair):
    chat = [logs.user("Where is A7?"), logs.called("get_order", number="A7"), logs.result("late"), logs.said("late")]
    log = logs.write_log([{"messages": chat, "tools": [logs.ORDER_TOOL], "tool_choice": "auto"}])

    assert tryouts.run("poor", log, cluster=pair.address).ok

    first, second = pair.servers["poor"].requests
    assert logs.history_key(second["messages"]) == logs.history_key(chat[:3])
    assert (first["tools"], first["tool_choice"]) == ([logs.ORDER_TOOL], "auto")


def test_a_worker_s_server_that_has_changed_starts_afresh(pair, table, monkeypatch):
    tryouts.run("poor", table(SUMS), cluster=pair.address)
    monkeypatch.setattr(pair.servers["poor"], "respond", add)
    changed = tryouts.run("poor", table(SUMS), cluster=pair.address)

    assert (changed.summaries[0].score.mean, changed.reused, len(tryouts.summaries())) == (1, 0, 2)


def test_one_candidate_is_shared_out_and_a_machine_can_be_chosen(pair, table):
    tryouts.run("good", table(SUMS), cluster=pair.address)
    tryouts.run("alone=good", table(SUMS), cluster=pair.address, machines=["b"])

    assert machines_by_candidate() == {"good": {"a", "b"}, "alone": {"b"}}
    with pytest.raises(tryouts.UsageError, match=r"no worker named 'c'. Choose one of: a, b"):
        tryouts.run("good", table(SUMS), cluster=pair.address, machines=["c"])


def test_a_candidate_that_no_worker_has_is_refused_with_each_reason(pair, table):
    with pytest.raises(tryouts.UsageError, match=r"No worker can run gone.gguf.\n  a: There is no file.*\n  b: "):
        tryouts.run("gone.gguf", table(SUMS), cluster=pair.address)


def test_a_worker_that_serves_something_else_is_left_out(pair, table):
    notes = Notes()

    assert tryouts.run("odd", table(SUMS), cluster=pair.address, progress=notes).ok

    assert len(machines_by_candidate()["odd"]) == 1
    assert "It does not serve the same as the others: its model is" in notes.text


def test_a_server_that_all_can_reach_is_not_overloaded_and_its_key_stays_on_the_workers(pair, table, scripted):
    server = scripted(add)

    result = tryouts.run(
        tryouts.Candidate(source=server.url, api_key_env="MODEL_KEY"), table(SUMS), cluster=pair.address
    )

    assert result.ok
    assert server.peak == 1
    assert server.headers[-1]["Authorization"] == f"Bearer {KEY}"
    assert not any(KEY.encode() in path.read_bytes() for path in Path(".tryouts").iterdir())


def test_a_worker_scores_a_table_by_likelihood(pair, scripted):
    def echo(request):  # each letter costs 1, and a z costs 5
        logprobs = [-5 if letter == "z" else -1 for letter in request["prompt"]]
        return {"choices": [{"logprobs": {"token_logprobs": [*logprobs, -1]}}]}

    Path("quiz.csv").write_text("question,A,B,answer\nOne?,zoo,cat,B\nTwo?,zoo,cat,A\n")

    tryouts.run(scripted(routes={"/v1/completions": echo}).url, "quiz.csv:solver=likelihood", cluster=pair.address)

    assert {row.expected: row.score for row in tryouts.rows()} == {"A": 0, "B": 1}


def test_a_worker_words_a_tables_cells_by_the_template(pair, scripted):
    Path("sums.csv").write_text("question,sign,total\nOne?,+,1\nTwo?,-,2\nThree?,=,3\n")
    server, settings = scripted("1"), tryouts.Settings(prompt="{{sign}} {{question}}", shots=1)

    assert tryouts.run(server.url, "sums.csv", expected="total", settings=settings, cluster=pair.address).new == 2

    sent = {message["content"] for request in server.requests for message in request["messages"][::2]}
    assert sent == {"+ One?", "- Two?", "= Three?"} > {row.prompt for row in tryouts.rows()}


def test_a_task_folder_reaches_the_workers_and_is_graded_there(pair, tmp_path):
    (folder := tmp_path / "mine").mkdir()
    (folder / "task.toml").write_text("parameters = {size = 1}")
    (folder / "opening.txt").write_text("What is")
    (folder / "task.py").write_text("""
import os, pathlib, tryouts

class Where(tryouts.Check, frozen=True):
    def score(self, case, attempt):
        return tryouts.Score(float(attempt.reply == case.expected), marks=(os.environ["WORKER"], __file__))

def cases(seed, size):
    opening = pathlib.Path(__file__).with_name("opening.txt").read_text()
    for n in range(size):
        prompt = tryouts.Message("user", f"{opening} {n + seed} + 1?")
        yield tryouts.Case(id=str(n), messages=(prompt,), expected=f"It is {n + seed + 1}", check=Where())
""")

    (summary,) = tryouts.run("good", f"{folder}:size=30", seed=5, cluster=pair.address).summaries

    assert (summary.attempts, summary.score.mean) == (30, 1)
    assert all(row.marks[0] == row.machine and not row.marks[1].startswith(str(folder)) for row in tryouts.rows())
    assert not any(Path(row.marks[1]).exists() for row in tryouts.rows())


def test_a_task_that_one_worker_cannot_load_goes_to_the_other(pair, tmp_path):
    (folder := tmp_path / "picky").mkdir()
    (folder / "task.toml").touch()
    (folder / "task.py").write_text("""
import os, tryouts

def cases():
    if os.environ.get("WORKER") == "a":
        raise tryouts.Unavailable("its data is not here")
    return [tryouts.Case(id=str(n), messages=(tryouts.Message("user", f"{n} + 1"),)) for n in range(20)]
""")

    (summary,) = tryouts.run("good", folder, cluster=pair.address).summaries

    assert summary.statuses == {"completed": 20}
    assert machines_by_candidate() == {"good": {"b"}}


def test_speed_is_measured_on_each_worker_and_one_host_times_one_model_at_once(pair, monkeypatch):
    active = []

    async def watch(request):
        active.append(sum(each.active for each in pair.servers.values()))
        return await add(request)

    for server in pair.servers.values():
        monkeypatch.setattr(server, "respond", watch)

    result = tryouts.speed(["good", "poor"], prompts=["short"], repeats=3, cluster=pair.address)

    timed = {each.candidate: each.timed for each in result.measurements}
    assert timed == {"good on a": 3, "good on b": 3, "poor on b": 3}
    assert max(active) == 1


def test_a_race_runs_on_a_cluster_and_compares_speed_on_one_machine(pair, table):
    notes = Notes()

    result = tryouts.pick(["poor", "good"], table(SUMS), cluster=pair.address, min_speed_tps=0.001, progress=notes)

    assert result.winner == "good"
    assert "measured on b" in notes.text


def test_workers_say_what_they_have(pair):
    found = workers(pair.address)

    assert [(each.name, each.named) for each in found] == [("a", ["good", "odd"]), ("b", ["good", "odd", "poor"])]
    assert found[0].checkup.machine.ram_bytes == psutil.virtual_memory().total


def test_every_port_wants_the_credentials(pair):
    anonymous = ssl.create_default_context()
    anonymous.check_hostname, anonymous.verify_mode = False, ssl.CERT_NONE
    for process in (pair.hub, *pair.workers):
        (port,) = (each.laddr for each in psutil.Process(process.pid).net_connections() if each.status == "LISTEN")
        with anonymous.wrap_socket(socket.create_connection(port, 10)) as peer, suppress(ssl.SSLError, ConnectionError):
            assert peer.recv(1) == b""  # a peer that is let in is greeted


def test_credentials_are_private_and_others_are_refused(pair, table, tmp_path, monkeypatch):
    monkeypatch.setenv("TRYOUTS_CREDENTIALS", str(tmp_path / "other.pem"))

    def refused(reason):
        with pytest.raises(tryouts.UsageError, match=reason):
            tryouts.run("good", table(SUMS), cluster=pair.address)

    refused("There are no credentials")
    assert make_credentials().stat().st_mode & 0o777 == 0o600
    refused("do not accept each other's credentials")
    (tmp_path / "other.pem").write_text("something else")
    refused("holds no credentials")
    (tmp_path / "other.pem").chmod(0o644)
    refused("chmod 600")


def test_a_worker_of_another_version_is_refused_with_the_reason(pair, table, monkeypatch):
    from tryouts.cluster import nodes, version

    monkeypatch.setattr(version, "_version", lambda: "0.0.1")

    with pytest.raises(tryouts.UsageError, match=r"is refused: it has tryouts \S+, and this machine 0.0.1"):
        tryouts.run("good", table(SUMS), cluster=pair.address)
    with pytest.raises(tryouts.UsageError, match=r"The cluster has tryouts \S+, and this machine 0.0.1"):
        nodes.run_worker(pair.address)


def test_a_worker_whose_port_is_taken_says_so(pair, cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = cli("worker", pair.address, "--port", taken.getsockname()[1], code=2).stderr

    assert "Give another --port" in said


def test_a_worker_that_has_joined_but_cannot_be_reached_is_named(pair, monkeypatch):
    async def blocked(*_, **__):
        raise ConnectionRefusedError

    monkeypatch.setattr("distributed.Client.run", blocked)

    assert workers(pair.address, (notes := Notes()).note) == []
    assert "has joined, but does not answer. If it is behind a firewall" in notes.text


@pytest.fixture
def network():
    try:
        (network := Network()).make(["a", "b", "c"])
        yield network
    finally:
        network.remove()


def servers_of(worker):
    return [each for each in psutil.Process(worker.pid).children(recursive=True) if "serve.py" in each.cmdline()]


def have_ended(processes):
    with suppress(psutil.NoSuchProcess):
        return all(not each.is_running() or each.status() == "zombie" for each in processes)


def made():
    with suppress(tryouts.UsageError):
        return Counter(row.machine for row in tryouts.rows())
    return Counter()


def test_a_run_outlasts_a_killed_worker_a_cut_cable_and_a_killed_coordinator(
    network, machines, refserver_script, table, tmp_path
):
    questions = table([(f"What is {n} + 1?", n + 1) for n in range(300)])
    answers = ({"match": f"What is {n} + 1?", "reply": str(n + 1 + (n % 3 == 0))} for n in range(300))
    (tmp_path / "answers.jsonl").write_text("".join(json.dumps(each) + "\n" for each in answers))
    (pace := tmp_path / "pace").write_text("400")
    # Its pace can change while its arguments, and so its fingerprint, stay the same.
    (tmp_path / "serve.py").write_text(
        "import runpy, sys\n"
        "sys.argv += ['--ttft-ms', open('pace').read()]\n"
        f"runpy.run_path('{refserver_script}', run_name='__main__')"
    )
    (script := tmp_path / "model.sh").write_text(f"exec {sys.executable} serve.py --answers answers.jsonl --slots 2\n")
    machines.scheduler(HUB, inside=network.inside("hub"))
    a, b, c = (machines.worker(name, inside=network.inside(name)) for name in "abc")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRYOUTS_CREDENTIALS", str(tmp_path / "other.pem"))
        stranger = machines.worker("stranger", "--credentials", make_credentials(), inside=network.inside("a"))
    assert stranger.wait(60) == 2
    assert "do not accept each other's credentials" in stranger.said()
    joined(a, b, c)

    def coordinator():
        run = ["run", script, "--tasks", questions, "--cluster", machines.address]
        return machines.start(*run, inside=network.inside("hub"), cwd=tmp_path)

    first = coordinator()
    until(lambda: made().keys() == {"a", "b", "c"})
    orphans, cut_off = servers_of(a), servers_of(b)
    assert orphans and cut_off
    a.kill()
    network.ip("hub", "link set to-b down")
    until(lambda: have_ended(orphans + cut_off) and "b is out of reach" in first.said())
    before = made()["b"]
    network.ip("hub", "link set to-b up")
    until(lambda: made()["b"] > before)

    abandoned = servers_of(b) + servers_of(c)
    first.kill()
    pace.write_text("0")
    assert made().total() < 300
    second = coordinator()
    assert second.wait(90) == 0, second.said()

    assert Counter(each["case"] for each in tryouts.attempts()) == {row.case: 1 for row in tryouts.rows()}
    tryouts.run(script, questions, store="alone")
    scores = {row.case: row.score for row in tryouts.rows()}
    assert scores == {row.case: row.score for row in tryouts.rows("alone")}
    assert (len(scores), sum(scores.values())) == (300, 200)
    # The second run may end on one worker before the other has given up on the first run.
    until(lambda: have_ended(abandoned) and not servers_of(b) + servers_of(c))
    assert not any("Traceback" in each.said() for each in machines.processes)


@pytest.mark.slow
def test_a_scheduler_and_workers_that_dask_itself_started_are_joined(machines, scripted, table, monkeypatch):
    monkeypatch.setenv("TRYOUTS_CREDENTIALS", machines.environment.pop("TRYOUTS_CREDENTIALS"))
    pem = str(make_credentials())
    monkeypatch.delenv("TRYOUTS_CREDENTIALS")
    tls = ["--tls-ca-file", pem, "--tls-cert", pem, "--tls-key", pem, "--dashboard-address", "127.0.0.1:0"]
    local = ["--host", "127.0.0.1", "--no-dashboard", *tls]
    hub = machines.start("scheduler", "--port", 0, *local, program=("-m", "dask"))
    address = until(lambda: re.search(r"Scheduler at: +(\S+)", hub.said()))[1]
    machines.start("worker", address, "--no-nanny", "--nthreads", 1, *local, program=("-m", "dask"))

    with dask.config.set({f"distributed.comm.tls.{key}": pem for key in ("ca-file", "client.cert", "client.key")}):
        (summary,) = tryouts.run(scripted(add).url, table(SUMS), cluster=address).summaries

    assert (summary.attempts, summary.score.mean) == (40, 1)


@pytest.mark.slow
def test_two_workers_run_llama_cpp_and_a_sandboxed_task(machines, small_model, shared, monkeypatch):
    machines.environment |= {"TRYOUTS_CLUSTER_PATIENCE": "20", "TRYOUTS_DATA": str(shared / "datasets")}
    for name, value in machines.environment.items():
        monkeypatch.setenv(name, value)
    machines.scheduler()
    joined(*(machines.worker(name, small_model) for name in "ab"))
    settings = tryouts.Settings(max_tokens=64, context=2048, slots=1, server_args=("-t", "1"), temperature=0)

    result = tryouts.run(Path(small_model).name, "humaneval", limit=8, settings=settings, cluster=machines.address)

    rows = list(tryouts.rows())
    assert result.ok
    assert {row.machine for row in rows} == {"a", "b"}
    assert all(row.score is not None and row.output_tokens for row in rows)


def test_a_workspace_reaches_a_worker_with_its_links(monkeypatch, tmp_path):
    monkeypatch.setenv("TRYOUTS_CACHE", str(tmp_path / "cache"))
    Path("mine/start/lib").mkdir(parents=True)
    Path("mine/start/lib/a.txt").write_text("text")
    Path("mine/start/alias").symlink_to("lib")
    Path("mine/task.toml").write_text('[[cases]]\nprompt = "Read it."\nexpected = "text"\nworkspace = "start"')

    with ExitStack() as run:
        there = Path(unpack(*pack(tryouts.Catalog().load("mine")), run).cases[0].workspace.base)
        assert (there.is_relative_to(tmp_path / "cache"), (there / "alias").readlink()) == (True, Path("lib"))
