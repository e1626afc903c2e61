import subprocess
import sys

import nbformat
from nbclient import NotebookClient

import tryouts

HOSTILE = "<img src=x onerror=alert(1)>"


def test_results_show_as_html_in_which_text_stays_text(capsys):
    rows = [{"prompt": f"{HOSTILE} {n}", "expected": n} for n in range(40)]
    functions = [tryouts.Function(lambda prompt: prompt.split()[-1], name=HOSTILE), str.upper]
    results = [tryouts.run(functions, rows), tryouts.pick(functions, rows), tryouts.compare(HOSTILE, "upper")]
    capsys.readouterr()

    for result in (*results, *map(tryouts.table, results), tryouts.table(tryouts.rows())):
        assert "<table>" in (html := result._repr_html_()) and "&lt;img" in html and "<img" not in html
    assert capsys.readouterr() == ("", "")


def test_results_turn_into_dicts_and_frames():
    result = tryouts.run(str.upper, [{"prompt": "a", "expected": "A", "tags": "x"}, {"prompt": "b", "expected": "C"}])
    [summary], rows = tryouts.table(result), tryouts.table(tryouts.rows())

    assert (summary["candidate"], summary["score"], summary["attempts"]) == ("upper", 0.5, 2)
    assert rows.to_pandas().score.mean() == rows.to_polars()["score"].mean() == 0.5
    assert tryouts.table(result).to_polars().height == 1


def test_no_frame_library_is_imported():
    program = """import sys, tryouts
tryouts.table(tryouts.run(str.upper, [{"prompt": "a", "expected": "A"}]))._repr_html_()
assert sys.modules.keys().isdisjoint(["pandas", "polars", "datasets", "pyarrow", "IPython"])"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_an_interrupted_cell_keeps_its_results_and_the_next_goes_on():
    cells = [
        """import os, signal, threading, tryouts
cases, asked = [{"prompt": str(n), "expected": n} for n in range(9)], []
def echo(prompt):
    asked.append(prompt)
    if len(asked) == 4:
        os.kill(os.getpid(), signal.SIGINT)
        threading.Event().wait()
    return prompt
function = tryouts.Function(echo, name="echo", version="1")""",
        "tryouts.run(function, cases)",
        "result = tryouts.run(function, cases); result.reused, result.new",
    ]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    NotebookClient(notebook, timeout=120, allow_errors=True).execute()

    assert notebook.cells[1].outputs[-1].ename == "KeyboardInterrupt"
    assert notebook.cells[2].outputs[-1].data["text/plain"] == "(3, 6)"
