"""What the page says of each candidate, and what it can be filtered by."""

import re
from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from ..analysis.measurement import Measurement, read_measurements
from ..analysis.sharing import Sharing
from ..records import Candidate, ServerInfo, Settings, digest
from ..records.settings import NEUTRAL
from ..stats.descriptive import Spread
from ..store.candidates import StoredCandidate
from ..store.speed import Cost, cost_of, tasks_run_for_speed
from ..util.scrub import map_strings
from ..util.text import as_text
from .cells import Cells
from .names import short_names
from .records import Profile, Timing
from .usage import shared_usage

_HAS_OWN_FILTER = ("thinking", "agent", "agent_profile", "agent_version")
_WORDING = ("system", "prompt")
_HAS_NO_BADGE = ("reasoning_budget", *_WORDING)
_SWITCH = {"true": "on", "false": "off"}
_WORD = re.compile(r"[\w.+-]{1,24}")


def profiles(cells: Cells, sharing: Sharing) -> dict[int, Profile]:
    """Return a profile of each candidate that has results."""
    stamps: dict[int, list[str]] = {}
    for (candidate, _), stamp in cells.stamps.items():
        stamps.setdefault(cells.candidates[candidate].joins or candidate, []).append(stamp)
    shared = _for_sharing([cells.candidates[id] for id in sorted(stamps)], sharing)
    listed = {
        id: _short_settings(cells.candidates[id].candidate.settings, shared[id].candidate.settings) for id in shared
    }
    ours = [settings for id, settings in listed.items() if not _other_tool(cells.candidates[id].candidate)]
    found = {}
    for id, settings in listed.items():
        compute = partial(_cost_and_machines, cells, id)
        basis = [stamps.get(other) for other in (id, *cells.candidates[id].timed_with)]
        cost, machines = cells.cache.get(f"cost {id}", basis, tuple[Cost, list[str]], compute)
        unusual = [name for name, value in settings.items() if any(other.get(name) != value for other in ours)]
        profile = _profile(shared[id], settings, unusual, *map_strings((cost, machines), sharing.scrub.text))
        found[id] = replace(profile, usage=shared_usage(cells.candidates[id].candidate, sharing))
    short = short_names([profile.name for profile in found.values()])
    return {id: replace(profile, short=short[profile.name]) for id, profile in found.items()}


def _for_sharing(candidates: Sequence[StoredCandidate], sharing: Sharing) -> dict[int, StoredCandidate]:
    """Return the candidates as they may be shared. A display name is used only where the label is the plain name."""
    labels, found = sharing.labels({stored.label: stored.candidate for stored in candidates}), {}
    for stored in candidates:
        shared = sharing.candidate(stored.candidate)
        display_name = shared.display_name if stored.label == stored.candidate.name else None
        found[stored.id] = replace(
            stored, label=labels[stored.label], candidate=replace(shared, display_name=display_name)
        )
    return found


def _short_settings(given: Settings, shared: Settings) -> dict[str, str]:
    """Return each setting as one word. What is long or withheld becomes a hash, by which it can still be filtered.

    Limits such as max_tokens are left out: a candidate has only its latest ones, and each cell has those that applied.
    """
    texts = {name: as_text(value) for name, value in shared.given().items() if name not in (*NEUTRAL, "agent")}
    hashes = {name: f"#{digest(as_text(value))[:4]}" for name, value in given.given().items()}
    return {name: text if _WORD.fullmatch(text) else hashes[name] for name, text in texts.items()}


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
        "model": [served.model],
        "family": [candidate.family],
        "runtime": [served.runtime],
        "settings": [f"{k}={v}" for k, v in given.items() if k not in _HAS_OWN_FILTER] or ["defaults"],
        "thinking": [(origin.thinking if origin else None) or _thinking_label(candidate, served)],
        "agent": [(origin.agent if origin else None) or _agent_label(settings)],
        "provider": [origin.provider if origin else None],
        "machine": machines,
        "source": [str(origin), origin.claim] if origin else ["measured here"],
    }
    facts = {"fingerprint": stored.fingerprint, **msgspec.to_builtins(served)}
    facts |= {"arguments": None, "notes": None, "server's notes": " ".join(served.notes), **given}
    facts |= {"source": ", ".join(filter(None, facets["source"])), **(msgspec.to_builtins(origin) or {})}
    differing = [] if _other_tool(candidate) else [name for name in unusual if name not in _HAS_NO_BADGE]
    name = candidate.display_name or stored.label
    badges = [served.runtime, None if (served.quant or "") in name else served.quant]
    badges += [budget and f"reasoning budget {budget}"]
    badges += [
        *(f"{key.replace('_', ' ')} {_SWITCH.get(given[key], given[key])}" for key in differing),
        str(origin or ""),
    ]
    return Profile(
        id=stored.id,
        name=name,
        label=stored.label,
        address=f"{stored.label}@{stored.fingerprint[:6]}",
        tool=_other_tool(candidate),
        cost=cost,
        peak_bytes=cost.peak_bytes,
        wording=" ".join(given[name] for name in _WORDING if name in given) or None,
        badges=list(filter(None, badges)),
        facets={name: [value for value in values if value] for name, values in facets.items()},
        facts=[(name.replace("_", " "), as_text(value)) for name, value in facts.items() if value not in ("", None)],
        columns={
            "candidate": stored.label,
            "decode_tps": cost.decode_tps,
            "peak_bytes": cost.peak_bytes,
            "source": facets["source"][0],
            "model": served.model,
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
        return settings.agent[0]
    return settings.agent_profile and f"pi {settings.agent_profile}"


def timings(cells: Cells, sharing: Sharing) -> list[Timing]:
    """Return the latest timing of each candidate under each condition."""
    tasks = cells.timed_tasks | tasks_run_for_speed(cells.db)
    stamps = {key: stamp for key, stamp in cells.stamps.items() if key[1] in tasks}
    timed = [cells.candidates[id] for id in sorted({cells.candidates[id].joins or id for id, _ in stamps})]
    ids = {stored.label: stored.id for stored in timed}

    def compute() -> list[Timing]:
        return [_timing(ids[found.candidate], found) for found in read_measurements(cells.db, timed)]

    found = cells.cache.get("timings", [*stamps.values(), *ids.items()], list[Timing], compute)
    texts = ("condition", "prompt", "flags", "task", "hardware")
    return [replace(one, **{key: map_strings(getattr(one, key), sharing.scrub.text) for key in texts}) for one in found]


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
        task=found.condition.task,
        hardware=found.machine.hardware if found.machine else None,
    )
