"""Relate the candidates of a store: tell apart those of one name, and find those that share timings.

Labels go into pages and bundles, so a hash stands for each host and for all free text, and no home folder is shown.
"""

import math
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..records import Candidate, Json, digest
from ..records.candidate import UNKNOWN
from ..records.settings import AT_LOAD
from ..util.secret import SECRET_NAME

if TYPE_CHECKING:
    from .candidates import StoredCandidate

_HOME = re.compile(r"^(?:~[^/]*|/root|.*?/(?:home|Users)/[^/]+)(?=/)")
_KIND = re.compile(r"(?:[a-z]{2,}:(?=.))?")  # such as hf: or transformers:
_LOOPBACK = re.compile(r"^(?:localhost|127\.0\.0\.1|\[::1\])(?=[:/]|$)")
_WORD = re.compile(r"[\w.-]{1,48}")
_FLAG_OR_NUMBER = re.compile(r"--?[a-z][\w-]{0,30}|-?\d{1,9}(?:\.\d+)?|on|off|b?f\d\d|i?q\d\w{0,4}")
_DEFAULTS = "+defaults"
_FREE_TEXT = ("system", "prompt", "reasoning_budget_message", "agent_version")
_SERVED = ("runtime", "model", "quant", "weights", "build", "context", "arguments")
_HASHED = {"weights": "weights_sha256", "template": "template_sha256", "sampling": "sampling"}

Labels = dict[int, list[str]]  # by candidate: its label, and then the other names that select it


def label_candidates(candidates: Sequence["StoredCandidate"]) -> Labels:
    """Label candidates, which are given with the latest first. Timings and imports change no label of our scores."""
    names = {stored.candidate.name for stored in candidates}
    groups = defaultdict(list)
    for stored in candidates:
        groups[_base_name(stored, names), bool(stored.candidate.provenance)].append(stored)
    labels: Labels = {}
    for (name, is_imported), group in groups.items():
        name += "+imported" if is_imported and (name, False) in groups else ""
        scored = [stored for stored in group if stored.is_scored]
        # One that was only timed takes the labels of the latest scored candidate for which its timings count.
        joined = {id: host.id for host in reversed(scored) for id in host.timed_with}
        joined = {stored.id: joined[stored.id] for stored in group if not stored.is_scored and stored.id in joined}
        timed = [stored for stored in group if not stored.is_scored and stored.id not in joined]
        of_scored, of_all = _tell_apart(name, scored), _tell_apart(name, scored + timed)
        labels |= {id: of_scored.get(id, []) + found for id, found in of_all.items()}
        labels |= {id: labels[host] for id, host in joined.items()}
    return labels


def shared_timings(candidates: Sequence["StoredCandidate"]) -> dict[int, tuple[int, ...]]:
    """Return, for each candidate, the others whose timings count for it."""
    alike, shared = defaultdict(list), {}
    for stored in candidates:
        alike[_load_key(stored)].append(stored)
    for group in alike.values():
        times = {stored.id: stored.timed_at or max(stored.used_at, stored.first_run_at) for stored in group}
        on_servers = [(_as_asked(stored), stored.first_run_at) for stored in group if _address(stored.candidate)]
        for stored in group:
            # A server that we did not start is stored again under one name and settings only if it has changed.
            # Each of those candidates therefore gets the timings from its first run up to that of the next.
            asked = _as_asked(stored)
            starts = [start for other, start in on_servers if other == asked]
            since = stored.first_run_at if any(start < stored.first_run_at for start in starts) else -math.inf
            until = min((start for start in starts if start > stored.first_run_at), default=math.inf)
            shared[stored.id] = tuple(id for id, at in times.items() if id != stored.id and since <= at < until)
    return shared


def _as_asked(stored: "StoredCandidate") -> tuple[str, Json]:
    return stored.candidate.name, stored.candidate.settings.fingerprint_fields()


def _load_key(stored: "StoredCandidate") -> str:
    """Hash all that decides a candidate's speed and memory: its weights, runtime, load settings and machine."""
    candidate = stored.candidate
    if candidate.provenance or not (served := candidate.served) or served == UNKNOWN:
        return stored.fingerprint  # its machine is unknown
    settings = {name: value for name, value in candidate.settings.given().items() if name in AT_LOAD}
    where = _address(candidate) or (None if served.weights_sha256 else candidate.source)
    return digest(served.fingerprint_fields(), served.handicap, settings, where, candidate.variant.partition(" on ")[2])


def _base_name(stored: "StoredCandidate", names: set[str]) -> str:
    """Return a candidate's name, without the number that release 0.1.0 gave to the second of one name in a run."""
    name = stored.candidate.name
    base = re.sub(r"-\d+$", "", name)
    is_numbered = stored.is_named is None and base in names and not _is_default_name(name, stored.candidate)
    return base if is_numbered and _is_default_name(base, stored.candidate) else name


def _is_default_name(name: str, candidate: Candidate) -> bool:
    stem = _KIND.sub("", name.removesuffix(candidate.variant), 1)
    if _address(candidate):
        return (candidate.served or UNKNOWN).model.removesuffix(":latest").endswith(stem)
    return bool(re.search(rf"(?:^|[/\\:]){re.escape(stem)}(?:-\d+-of-\d+)?(?:\.[a-zA-Z]+)?/?$", candidate.source))


def _tell_apart(name: str, group: Sequence["StoredCandidate"]) -> Labels:
    """Label the candidates of one name: by their place, then by their settings, and older ones by what else differs."""
    if len(group) < 2:
        return {stored.id: [name] for stored in group}
    places, by_place = _label_places(name, group), defaultdict(list)
    for stored in group:
        by_place[places[stored.id][0]].append(stored)
    labels = {}
    for members in by_place.values():
        settings = _label_settings(members)
        for stored, own, older in zip(members, settings, _label_older(members, settings), strict=True):
            own = "" if older and own == settings[0] == _DEFAULTS else own
            labels[stored.id] = [place + own + older for place in places[stored.id]]
        latest = members[0].id  # it needs no suffix to be selected
        labels[latest] = (
            places[latest] + labels[latest] if settings[0] == _DEFAULTS else labels[latest] + places[latest]
        )
    first = group[0]
    is_named = not _is_default_name(name, first.candidate) if first.is_named is None else first.is_named
    labels[first.id] = [name, *labels[first.id]] if is_named else [*labels[first.id], name]
    return labels


def _label_places(name: str, group: Sequence["StoredCandidate"]) -> Labels:
    """Return the name with each candidate's folder or address where those differ, the shortest form first."""
    places: dict[int, str | tuple[str, ...]] = {}
    by_weights: dict[str | int, tuple[str, ...]] = {}  # one file is one place, however its path was written
    for stored in group:
        weights = (stored.candidate.served or UNKNOWN).weights_sha256 or stored.id
        places[stored.id] = _address(stored.candidate) or by_weights.setdefault(weights, _folders(stored.candidate))
    if len(distinct := set(places.values())) == 1:
        return {id: [name] for id in places}
    kind, labels = name[: len(name) - len(_KIND.sub("", name, 1))], {}
    for id, place in places.items():
        others = distinct - {place}
        if isinstance(place, str):
            port = _port(place)
            is_telling = port and port not in (_port(other) for other in others if isinstance(other, str))
            labels[id] = [f"{name}+port={port}"] * bool(is_telling) + [f"{name}+server={_hash(place)}"]
        else:
            ends = [place[-n:] for n in range(1, len(place) + 1)]
            own = [end for end in ends if all(other[-len(end) :] != end for other in others)] or [place or (".",)]
            labels[id] = [kind + "/".join([*end, name.removeprefix(kind)]) for end in own]
    return labels


def _address(candidate: Candidate) -> str:
    """Return the address of a server that we did not start, or nothing for another kind of candidate."""
    addresses = re.findall(r"(?:^|,)https?://([^#,]+?)(?:/v1)?/?(?=[#,]|$)", candidate.source)
    return ",".join(sorted(_LOOPBACK.sub("localhost", address) for address in addresses))


def _port(address: str) -> str:
    return ",".join(re.findall(r":(\d+)(?=[/,]|$)", address))


def _folders(candidate: Candidate) -> tuple[str, ...]:
    """Return the folders of a candidate's file, below any home folder."""
    path = _KIND.sub("", candidate.source, 1).replace("\\", "/")
    if path.startswith(home := f"{Path.home().as_posix()}/"):
        path = path.removeprefix(home)
    return tuple(part for part in _HOME.sub("", path).split("/") if part not in ("", ".", ".."))[:-1]


def _label_settings(members: Sequence["StoredCandidate"]) -> list[str]:
    """Return each candidate's settings that the others do not all share, as `--vary` writes them."""
    given = [[*_describe_settings(stored.candidate.settings.fingerprint_fields())] for stored in members]
    shared = set(given[0]).intersection(*given)
    suffixes = ["".join(text for text in own if text not in shared) for own in given]
    return [suffix or _DEFAULTS for suffix in suffixes] if any(suffixes) else suffixes


def _label_older(members: Sequence["StoredCandidate"], settings: Sequence[str]) -> list[str]:
    """Return what sets each candidate apart from the later ones of the same settings. Nothing for the latest."""
    suffixes = [""] * len(members)
    is_latest = [settings.index(own) == index for index, own in enumerate(settings)]
    for texts in zip(*map(_describe_served, members, is_latest), strict=True):
        latest: dict[tuple[str, str], str] = {}
        for index, text in enumerate(texts):
            if text != latest.setdefault((settings[index], suffixes[index]), text):
                suffixes[index] += text
    return suffixes


def _describe_served(stored: "StoredCandidate", is_latest: bool) -> Iterator[str]:
    """Yield all that may set a candidate apart from another of the same place and settings, the most telling first."""
    served = stored.candidate.served or UNKNOWN
    yield from (f"+{field}={_short(getattr(served, field))}" for field in _SERVED)
    yield from (f"+{key}={_hash(getattr(served, field))}" for key, field in _HASHED.items())
    yield "" if is_latest else time.strftime("+until=%Y-%m-%dT%H:%M:%S", time.localtime(stored.used_at))
    yield f"@{stored.fingerprint[:6]}"


def _describe_settings(settings: Json) -> Iterator[str]:
    for key, value in settings.items():
        if key != "extra":
            yield f"+{key}={_hash(value) if key in _FREE_TEXT else _short(value)}"
    for key, value in sorted(settings.get("extra", {}).items()):
        is_plain = isinstance(value, int | float) and not SECRET_NAME.search(key)
        yield f"+{_short(key)}={_short(value) if is_plain else _hash(value)}"


def _short(value: object) -> str:
    """Return a value as one word, or its hash if it may be private."""
    if value is None:
        return "none"
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, tuple):
        words = " ".join(value).split()
        is_plain = all(_FLAG_OR_NUMBER.fullmatch(word) and not SECRET_NAME.search(word) for word in words)
        value = "_".join(word.lstrip("-") for word in words) or "none" if is_plain else value
    return str(value) if _WORD.fullmatch(str(value)) else _hash(value)


def _hash(value: object) -> str:
    return digest(value)[:4]
