"""A cadre's status, for the terminal."""

from ..records.lineup import PARTS
from ..report.plain import for_terminal
from .endpoint import Status
from .routing import SMALL_NEEDS_TOKENS


def describe(status: Status) -> str:
    lines = [f"Serving at {status.url}"]
    for member in status.members:
        slots = f" x {member.slots} slots" if member.slots else ""
        facts = ["up" if member.healthy else "DOWN", member.model_file, f"{member.context} tokens{slots}", member.url]
        lines.append(f"{member.role}: {member.name} ({', '.join(filter(None, facts))})")
        lines += [f"  log: {member.log}"] if member.log else []
    if (first := status.members[0]).role == "small" and not status.routes_to_small:
        cause = f"needs {SMALL_NEEDS_TOKENS} tokens a slot" if first.healthy else "is down"
        lines.append(f"Everything goes to the large one, since the small one {cause}.")
    off = [part for part in PARTS if part not in status.care]
    lines.append(f"Context care: {'off' if not status.care else 'on, without ' + ', '.join(off) if off else 'on'}")
    return for_terminal("\n".join(lines))
