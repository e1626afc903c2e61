"""What a case costs when the candidate is a function that answers at once: the whole program, from its start.

python benchmarks/functions.py [CASES]
"""

import sys
import tempfile

from harness import measure

PROGRAM = """
import sys, tryouts

prompt = "A depot holds {} crates and receives {} more. How many crates does it hold now?"
cases = [{"prompt": prompt.format(n, n % 97), "expected": n + n % 97} for n in range(int(sys.argv[1]))]

KIND def add(prompt):
    words = prompt.split()
    return str(int(words[3]) + int(words[7]))

[summary] = tryouts.run(add, cases).summaries
assert (summary.attempts, summary.score.mean) == (len(cases), 1)
"""


def main() -> None:
    cases = int(sys.argv[1]) if sys.argv[1:] else 100_000
    for kind, keyword in (("plain", ""), ("async", "async ")):
        with tempfile.TemporaryDirectory() as folder:
            cost = measure([sys.executable, "-c", PROGRAM.replace("KIND ", keyword), cases], folder)
        each = f"{1000 * cost.wall_s / cases:.2f} ms a case, {1000 * cost.cpu_s / cases:.2f} ms of CPU"
        print(f"{kind} {cases:>7,} cases  {cost}  {each}", flush=True)


if __name__ == "__main__":
    main()
