"""What the page says of each candidate, and what it can be filtered by."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import PurePath, PureWindowsPath

import msgspec
from msgspec.structs import replace

from ..analysis.measurement import Measurement, read_measurements
from ..records import Candidate, ServerInfo, Settings, digest
from ..stats.descriptive import Spread
from ..store.candidates import StoredCandidate
from ..store.speed import Cost, cost_of
from ..util.text import as_text
from .cells import Cells
from .records import Profile, Timing

_HAS_OWN_FILTER = ("thinking", "agent", "agent_profile", "agent_version")
_NEVER_SHOWN = ("agent", "agent_folders")  # they are paths
_FREE_TEXT = ("system", "reasoning_budget_message")
_WORD = re.compile(r"[\w.+-]{1,24}")


def profiles(cells: Cells) -> dict[int, Profile]:
    """Return a profile of each candidate that has results."""
    stamps: dict[int, list[str]] = {}
    for (candidate, _), stamp in cells.stamps.items():
        stamps.setdefault(cells.candidates[candidate].joins or candidate, []).append(stamp)
    listed = {id: _public_settings(cells.candidates[id].candidate.settings) for id in sorted(stamps)}
    ours = [settings for id, settings in listed.items() if not _other_tool(cells.candidates[id].candidate)]
    found, labels = {}, Counter(_file_name(stored.label) for stored in cells.candidates.values() if not stored.joins)
    for id, settings in listed.items():
        compute = partial(_cost_and_machines, cells, id)
        basis = [stamps.get(other) for other in (id, *cells.candidates[id].timed_with)]
        cost, machines = cells.cache.get(f"cost {id}", basis, tuple[Cost, list[str]], compute)
        unusual = [name for name, value in settings.items() if any(other.get(name) != value for other in ours)]
        found[id] = _profile(_without_path(cells.candidates[id], labels), settings, unusual, cost, machines)
    return found


def _without_path(stored: StoredCandidate, labels: Counter[str]) -> StoredCandidate:
    """Cut a candidate's name to its file name, since some servers and tools name a model by its path."""
    if (label := _file_name(stored.label)) == stored.label:
        return stored
    if labels[label] > 1:
        label += f"@{stored.fingerprint[:6]}"
    return replace(stored, label=label, candidate=replace(stored.candidate, name=_file_name(stored.candidate.name)))


def _public_settings(settings: Settings) -> dict[str, str]:
    """Return the settings as text, with a short hash in place of each path and of the user's own words."""
    texts = {name: as_text(value) for name, value in settings.given().items() if name not in _NEVER_SHOWN}
    return {k: v if k not in _FREE_TEXT and _WORD.fullmatch(v) else f"#{digest(v)[:4]}" for k, v in texts.items()}


def _other_tool(candidate: Candidate) -> str | None:
    """Return the tool that measured the candidate, unless that was tryouts."""
    return candidate.provenance.tool if candidate.provenance and candidate.provenance.tool != "tryouts" else None


def _cost_and_machines(cells: Cells, candidate: int) -> tuple[Cost, list[str]]:
    machines = (run.machine.hardware for run in cells.run_infos(candidate).values() if run.machine)
    return cost_of(cells.db, candidate, cells.candidates[candidate].timed_with), list(dict.fromkeys(machines))


def _profile(
    stored: StoredCandidate, given: dict[str, str], unusual: list[str], cost: Cost, machines: list[str]
) -> Profile:
    """Describe a candidate for the page. `unusual` names the `given` settings that not all candidates share."""
    candidate, settings = stored.candidate, stored.candidate.settings
    served = candidate.served or ServerInfo(runtime="", model="")
    origin = candidate.provenance
    budget = {None: None, -1: "unlimited"}.get(settings.reasoning_budget, str(settings.reasoning_budget))
    facets: dict[str, Sequence[str | None]] = {
        "model": [_file_name(served.model)],
        "family": [candidate.family],
        "runtime": [served.runtime],
        "settings": [f"{k}={v}" for k, v in given.items() if k not in _HAS_OWN_FILTER] or ["defaults"],
        "thinking": [(origin.thinking if origin else None) or _thinking_label(candidate, served)],
        "agent": [(origin.agent if origin else None) or _agent_label(settings)],
        "provider": [origin.provider if origin else None],
        "machine": machines,
        "source": [str(origin), origin.claim] if origin else ["measured here"],
    }
    facts = {"fingerprint": stored.fingerprint, **msgspec.to_builtins(served), "model": _file_name(served.model)}
    facts |= {"arguments": None, "notes": None, "server's notes": " ".join(served.notes), **given}
    facts |= {"source": ", ".join(filter(None, facets["source"])), **(msgspec.to_builtins(origin) or {})}
    differing = [] if _other_tool(candidate) else [name for name in unusual if name != "reasoning_budget"]
    badges = [served.runtime, served.quant, budget and f"reasoning budget {budget}"]
    badges += [*(f"{name.replace('_', ' ')} {given[name]}" for name in differing), str(origin or "")]
    return Profile(
        id=stored.id,
        name=(candidate.display_name if stored.label == candidate.name else None) or stored.label,
        label=stored.label,
        tool=_other_tool(candidate),
        cost=cost,
        peak_bytes=cost.peak_bytes,
        badges=list(filter(None, badges)),
        facets={name: [value for value in values if value] for name, values in facets.items()},
        facts=[(name.replace("_", " "), as_text(value)) for name, value in facts.items() if value not in ("", None)],
        columns={
            "candidate": stored.label,
            "decode_tps": cost.decode_tps,
            "peak_bytes": cost.peak_bytes,
            "source": facets["source"][0],
            "model": _file_name(served.model),
            "runtime": served.runtime,
            "quant": served.quant,
            "temperature": settings.temperature,
            "thinking": facets["thinking"][0],
            "reasoning_budget": settings.reasoning_budget,
            "fingerprint": stored.fingerprint,
        },
    )


def _thinking_label(candidate: Candidate, served: ServerInfo) -> str:
    if served.reasoning_tokens(candidate.settings) or candidate.settings.thinking:
        return "on"
    return "unknown" if served.thinks is None and candidate.settings.thinking is None else "off"


def _agent_label(settings: Settings) -> str | None:
    if settings.agent:
        return PurePath(settings.agent[0]).name
    return settings.agent_profile and f"pi {settings.agent_profile}"


def _file_name(model: str) -> str:
    """Return the last part of an absolute POSIX or Windows path, and any other text as it is."""
    return path.name if (path := PureWindowsPath(model)).root else model


def timings(cells: Cells) -> list[Timing]:
    """Return the latest timing of each candidate under each condition."""
    stamps = {key: stamp for key, stamp in cells.stamps.items() if key[1] in cells.timed_tasks}
    timed = [cells.candidates[id] for id in sorted({cells.candidates[id].joins or id for id, _ in stamps})]
    ids = {stored.label: stored.id for stored in timed}

    def compute() -> list[Timing]:
        return [_timing(ids[found.candidate], found) for found in read_measurements(cells.db, timed)]

    return cells.cache.get("timings", [*stamps.values(), *ids.items()], list[Timing], compute)


def _timing(candidate: int, found: Measurement) -> Timing:
    def median(spread: Spread | None, scale: int = 1) -> float | None:
        return scale * spread.median if spread else None

    return Timing(
        candidate=candidate,
        condition=str(found.condition),
        prompt=found.condition.prompt,
        cache=found.condition.cache,
        depth=found.condition.depth,
        streams=found.condition.concurrency,
        context=found.prompt_tokens,
        first_token_ms=median(found.ttft_s, 1000),
        prefill_tps=median(found.prefill_tps) if found.parity in (None, "comparable") else None,
        prefill_estimated=found.prefill_estimated,
        decode_tps=median(found.decode_tps),
        throughput_tps=median(found.throughput_tps),
        parity=found.parity,
        flags=found.flags,
    )
