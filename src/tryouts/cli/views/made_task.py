"""What `from-repo` found."""

import shlex

from ...tasks.from_repo.make import MadeTask
from ...util.escaping import for_terminal


def show_made_task(made: MadeTask) -> None:
    lines = []
    for harvest in made.harvests:
        more = " (out of time: --budget gives more)" * harvest.out_of_time
        lines.append(f"{harvest.kind}: {harvest.kept} kept{more}")
        lines += [f"  {count} dropped: {reason}" for reason, count in harvest.dropped.most_common()]
        if harvest.complaint and not harvest.kept:
            lines.append(f"  The tests said: {harvest.complaint}")
            lines.append("  Give them what they lack with --package, --python, --folder, --env or --test-command.")
    total = sum(harvest.kept for harvest in made.harvests)
    lines.append(f"Made {made.folder}, with {total} {'Case' if total == 1 else 'Cases'}. Next:")
    lines.append(f"  tryouts run CANDIDATE --tasks {shlex.quote(str(made.folder))}")
    print(for_terminal("\n".join(lines)))
