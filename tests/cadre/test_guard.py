"""Only the guard's verdict is asked for: no command here is run."""

import json
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from tryouts.cadre.context.results import save_result
from tryouts.cadre.pi.hooks import answers


@pytest.fixture
def allows(tmp_path, monkeypatch):
    for name in ("project/src", "project/.venv/bin", "home", "other/deep"):
        (tmp_path / name).mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home/state"))
    project = tmp_path / "project"
    (project / "out").symlink_to(tmp_path / "other/deep")
    (project / "dangling").symlink_to(tmp_path / "other/new.txt")
    (project / ".venv/bin/python").symlink_to(sys.executable)
    (tmp_path / "alias").symlink_to(project)

    def ask(tool, text, folder=project, shown=()):
        field = "command" if tool in ("bash", "powershell") else "path"
        question = {"tool": tool, field: text.replace("TOP", str(tmp_path)), "folder": str(folder), "shown": shown}
        return json.loads(next(answers("guard", [json.dumps(question).encode()])))["allowed"]

    return ask


def test_file_tools_stay_in_the_folder_and_may_only_read_the_system(allows, tmp_path):
    inside = ["a.py", "src/../a.py", "new/folder/a.py", "TOP/project/a.py", "TOP/alias/a.py", "..hidden", "~x", ""]
    outside = ["..", "../a", "TOP/project2/a", "out/a", "dangling", "~", "~/a", "/tmp/a", "/", "file://TOP/a"]
    outside += ["/usr/../tmp/a", "nowhere/../out/a", "a\0b"]
    for tool in ("read", "write", "edit", "grep", "find", "ls"):
        assert [path for path in inside if not allows(tool, path)] == []
        assert [path for path in outside if allows(tool, path)] == []
        assert allows(tool, "/etc/hosts") == (tool not in ("write", "edit"))
    assert allows("write", "a.py", tmp_path / "alias")


def test_a_project_in_a_system_folder_does_not_open_its_neighbours(allows):
    assert allows("read", "/opt/tool/README", "/opt/work/project")
    assert not allows("read", "../other/a", "/opt/work/project")
    assert not allows("ls", "..", "/opt/project")


def test_what_pi_or_the_cadre_sends_a_model_to_may_be_read_and_not_written(allows, tmp_path):
    shown = [str(tmp_path / name) for name in ("home/skills/pdf/SKILL.md", "other/tip.md", "home/SKILL.md")]
    output = str(Path(tempfile.gettempdir(), "pi-bash-0123abcd.log"))
    offered = ["~/skills/pdf/scripts/fill.py", "TOP/other/tip.md", output, str(save_result("a page"))]

    assert [allows("read", path, shown=shown) for path in offered] == [True] * 4
    assert [allows("write", path, shown=shown) for path in offered] == [False] * 4
    assert allows("bash", f"tail {output}")
    assert [allows("read", path, shown=shown) for path in ("~/.ssh/config", "TOP/other/deep")] == [False] * 2


def test_everyday_commands_run(allows):
    commands = [
        "ls -la && git status # don't look in /tmp",
        "cd src && cat ../README.md",
        "pytest -q 2>&1 >/dev/null | tail -5 > log.txt",
        ".venv/bin/python -m pytest",
        "/usr/bin/env python3 -c 'print(1 / 2, 7 // 2)'",
        "sed -n '/start/,/end/p' a.txt | sed 's/a/b/g' | tr / _ | cut -d/ -f1",
        "grep -rn '/api/users' src; grep -c // a.c",
        "git diff main..HEAD -- src/*.py",
        "go test ./...",
        "curl https://example.com/tmp/a",
        "cat /etc/os-release",
        "echo $PATH $? ${#x}",
        "cat > src/a.js <<'EOF'\nimport b from '../b.js' // it's /tmp\nEOF\nls",
        "cp a.txt $(pwd)/src/b.txt",
        "ls " + "x" * 5000,
    ]
    assert [each for each in commands if not allows("bash", each)] == []


def test_commands_that_name_a_path_outside_are_blocked(allows):
    commands = [
        *("ls ..", "ls /", "find / -name x", "cat ~/.ssh/config", 'cat "$HOME/a"', "ls ${HOME}", "cd", "cd && ls"),
        *("cat out/a", "cat ou*/a", "ls out/..", "cat 'TOP/other/my file'", "cat src/../../a", "ls $(pwd)/.."),
        *(
            "echo x >../a",
            "echo x >> /tmp/a",
            "echo x > /etc/a",
            "echo x &>dangling",
            "sort < ../a",
            "mkdir /brand-new",
        ),
        *("(cd src); cat ../a", "cd src; cd -; cat ../a", "cd src && cat ../../a", "echo $(cat ../a)", "echo `ls ..`"),
        *("cc -o/tmp/a a.c", "tool --out=../a", "D=/tmp/a make", "bash -c 'cat ../a'", "echo $# ; cat ../a"),
        *("""python -c "open('/tmp/a')" """, "python - <<EOF\nopen('../a')\nEOF", "cat <<EOF > ../a\nx\nEOF"),
        *("echo 'unclosed; cat ../a", "cat \\\n ../a", "grep -r x /", "bash -c 'cd .. && ls'"),
    ]
    assert [each for each in commands if allows("bash", each)] == []
    assert not allows("powershell", r"Get-Content ..\a.txt")


@given(before=st.text("ab /.~$(){}[]*?|&;<>-=\n", max_size=30))
def test_nothing_before_it_hides_an_absolute_path(allows, before):
    assert not allows("bash", f"{before}\n\ncat TOP/other/a")
