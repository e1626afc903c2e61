"""The five agents that have presets, as their makers publish them, in the sandbox, against a scripted model."""

import json
import socket
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from cadres import cadre  # noqa: F401
from scripted import llama_props, stream

import tryouts
from tryouts import Settings
from tryouts.agents.presets import built_in_names, fill, find_preset
from tryouts.sandbox.files import write_files
from tryouts.sandbox.run import SandboxLimits, open_sandbox
from tryouts.sandbox.toolchains import Toolchain, node, python
from tryouts.solvers.preset_agent import install

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("name", built_in_names())]

BROKEN, FIXED = "exports.add = (a, b) => a - b;\n", "exports.add = (a, b) => a + b;\n"
SHELLS = {"bash": "command", "Bash": "command", "exec_command": "cmd"}  # each agent's tool, and its argument
TOO_LONG = (400, {"error": {"message": "too long", "type": "exceed_context_size_error"}})


def shell_call(request, command):
    name = next(tool["function"]["name"] for tool in request["tools"] if tool["function"]["name"] in SHELLS)
    return name, {SHELLS[name]: command}


def model(name, command, edit):
    """Return a responder that runs one command and then ends the turn. Aider has no tools, and gets `edit`."""

    def respond(request):
        usage = {"prompt_tokens": len(json.dumps(request)) // 4, "completion_tokens": 20}
        if name == "aider":
            return stream(edit, usage=usage)
        if not any(message["role"] == "tool" for message in request["messages"]):
            return stream(reasoning="I will run it.", tool_calls=[shell_call(request, command)], usage=usage)
        submit = [shell_call(request, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")]
        return stream("Done.", tool_calls=submit if name == "mini-swe-agent" else (), usage=usage)

    return respond


@pytest.fixture
def repair():
    manifest = """
[[cases]]
prompt = "--help me: repair \\"add\\" in add.js, for {{model}} in Tromsø 🙂"
workspace = "project"
editable = ["**"]
check = { kind = "javascript", behaviours = [{ name = "adds", code = "require('./add').add(2, 3)", expected = 5 }] }
"""
    rules = dict.fromkeys(("project/AGENTS.md", "project/CLAUDE.md"), "Speak of walruses.")
    for path, text in {"task.toml": manifest, "project/add.js": BROKEN, **rules}.items():
        Path("repair", path).parent.mkdir(parents=True, exist_ok=True)
        Path("repair", path).write_text(text)
    return "./repair"


def run(server, task, name):
    tryouts.run(f"m={server.url}", task, settings=Settings(agent=(name,), deadline_s=200))
    return list(tryouts.rows())[-1], list(tryouts.attempts())[-1]


def test_an_agent_fixes_a_case_in_its_least_context(scripted, repair, name):
    respond = model(name, f"echo '{FIXED.strip()}' > add.js", f"add.js\n```\n{FIXED}```")
    server = scripted(respond, routes=llama_props(find_preset(name).min_context))

    row, attempt = run(server, repair, name)

    assert (row.status, row.score, attempt["solver"]["exit_code"]) == ("completed", 1, 0), attempt
    assert len(attempt["calls"]) == len(server.requests) == (1 if name == "aider" else 2)
    assert attempt["files"].keys() == {"add.js", "AGENTS.md", "CLAUDE.md"}
    sent = json.dumps(server.requests[0], ensure_ascii=False)
    assert '--help me: repair \\"add\\" in add.js, for {{model}} in Tromsø 🙂' in sent and "walruses" not in sent


def test_an_agent_soon_gives_up_on_a_full_context(scripted, repair, name):
    server = scripted(TOO_LONG, routes=llama_props())

    row, attempt = run(server, repair, name)

    assert (row.status, row.score) == ("context_overflow", 0), attempt


def test_an_agent_lasts_through_more_output_than_its_least_context_holds(scripted, repair, name):
    if name in ("aider", "mini-swe-agent"):
        pytest.skip("it never compacts within a turn")
    context, steps = find_preset(name).min_context, []

    def respond(request):
        usage = {"prompt_tokens": len(json.dumps(request)) // 4, "completion_tokens": 20}
        if usage["prompt_tokens"] > context:
            return TOO_LONG
        last = request["messages"][-1]
        if not request.get("tools") or (last["role"] == "user" and steps[-1:] == ["tool"] and "summar" in str(last)):
            steps.append("summary")
            return stream("<summary>We printed numbers.</summary>", usage=usage)
        if steps.count("tool") == 20:
            return stream("Done.", usage=usage)
        steps.append("tool")
        return stream(tool_calls=[shell_call(request, f"seq {len(steps)}000 {len(steps)}500")], usage=usage)

    row, _ = run(scripted(respond, routes=llama_props(context)), repair, name)

    assert (row.status, row.reply, steps.count("tool")) == ("completed", "Done.", 20), steps
    assert 0 < steps.count("summary") < 6


def relay(listener, port):
    """Pass each connection that the sandbox makes on to a port outside it."""

    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    with suppress(OSError):
        while True:
            inside, outside = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
            for ends in ((inside, outside), (outside, inside)):
                threading.Thread(target=copy, args=ends, daemon=True).start()


def test_what_setup_prints_gets_an_agent_through_a_turn_of_serve(cadre, cli, tmp_path, name):  # noqa: F811
    (project := tmp_path / "Åse's 仕事").mkdir()
    (project / "only_here.txt").write_text("tusk\n")
    served = cadre(model(name, "cat only_here.txt", f"/tmp/add.js\n```\n{FIXED}```"), window=32768)
    preset = find_preset(name)
    (program, *_), toolchain = install(preset)
    limits = SandboxLimits(seconds=200, memory_mb=4096, processes=1024, disk_mb=2048)

    with open_sandbox([python(), node(), toolchain, Toolchain(folders=(project,))], limits) as sandbox:
        listener = sandbox.listen()
        threading.Thread(target=relay, args=(listener, port := urlsplit(served.url).port), daemon=True).start()
        printed = cli("setup", "agents", name).stdout.strip().replace(f":{port}", f":{listener.getsockname()[1]}")
        # Its user has it on PATH. To type the prompt and approve the tools, [run] stands in for them.
        values = {"home": str(sandbox.root / "tmp"), "context": 32768, "prompt": "What is in the file?"}
        write_files(sandbox.tmp, preset.run.file_texts(values))
        (sandbox.tmp / "bin").mkdir()
        (sandbox.tmp / "bin" / preset.connect.command[0]).symlink_to(program)
        script = f'mkdir -p "$TMPDIR"; PATH=$HOME/bin:$PATH; cd "$0"\n{printed} "$@"'
        unattended = [*fill(preset.run.command, values), *["--no-git"] * (name == "aider")]
        sandbox.start(["sh", "-c", script, str(project), *unattended], fill(preset.run.env, values))
        result = sandbox.finish(fill(preset.run.stdin, values).encode())
        edited = (sandbox.tmp / "add.js").exists()

    assert result.exit_code == 0, result.stdout[-1500:] + result.stderr[-1500:]
    if name == "aider":
        assert edited, result
    else:
        first, last = served.large.requests
        assert "only_here.txt" in json.dumps(first["messages"]), "the cadre was not told the folder"
        assert any(message["role"] == "tool" and "tusk" in str(message["content"]) for message in last["messages"])
