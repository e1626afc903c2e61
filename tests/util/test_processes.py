import subprocess
import sys

import psutil

from tryouts.util.processes import is_alive, kill_process_tree, living_tree

DEAF = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); print(flush=True); time.sleep(60)"


def test_a_descendant_that_ignores_sigterm_is_killed_after_its_parent_has_ended():
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {DEAF!r}])"
    with subprocess.Popen([sys.executable, "-c", parent], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        tree = living_tree([psutil.Process(process.pid)])

        kill_process_tree(process.pid, grace_s=0.1)

        assert len(tree) >= 2 and not any(map(is_alive, tree))
