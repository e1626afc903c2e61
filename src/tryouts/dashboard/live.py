"""Show a run in the browser as it goes. No server is needed: the page polls a small file in the store."""

import math
import threading
import time
import webbrowser
from collections.abc import Callable, Mapping
from statistics import fmean
from typing import TYPE_CHECKING, Literal, Self

from ..errors import TryoutsError
from ..progress import Progress
from ..records import Json
from ..records.events import AttemptSaved, Event, Note, RoundStarted, StepStarted
from ..store.database import StorePath, begin_snapshot, open_store, write_whole
from ..util.text import user_path
from ..util.units import duration
from .build import update_own_site
from .shards import DEFAULT_SITE, write_local
from .usage import local_usage

if TYPE_CHECKING:
    from .race import Race, Racer

Work = Literal["run", "race", "search"]  # the last is `pick --quants`, which adds a quant at a time

_WORDS = {  # the page's title, and how it words the time left
    "run": ("A run", "About {} left"),
    "race": ("A race", "At most {} left"),
    "search": ("A search among quants", "Up to {} for this quant"),
}
_TICK_S = 1
_RACE_SHARE, _SITE_SHARE = 0.008, 0.006  # of one core, for the live view and for the other views
# Some systems drop the query of a file's address when they open it.
_ENTRANCE = '<!doctype html><meta http-equiv="refresh" content="0; url={}/index.html?view=live&amp;run={}">\n'


class _Throttle:
    """Throttles some work: it runs only when there is news, and takes at most `share` of one core."""

    def __init__(self, work: Callable[[], None], share: float, cpu_clock: Callable[[], float]) -> None:
        self.has_news, self._work, self._share, self._clock, self._due = True, work, share, cpu_clock, 0.0

    def work_if_due(self) -> None:
        if self.has_news and time.monotonic() >= self._due:
            self.has_news, began = False, self._clock()
            self._work()
            self._due = time.monotonic() + (self._clock() - began) / self._share


class LivePage(Progress):
    """Passes events on to `also`, and once work starts keeps a page up to date, in a thread of its own."""

    def __init__(self, store: StorePath, also: Progress, work: Work, budget_s: float | None = None) -> None:
        self._home, self._also, self._work = user_path(store).resolve(), also, work
        self._began, self._id = time.time(), f"{time.time_ns():x}"
        self._deadline = self._began + (budget_s or math.inf)
        self._thread, self._ended = threading.Thread(target=self._follow, daemon=True), threading.Event()
        self._throttles = (
            _Throttle(self._read_race, _RACE_SHARE, time.thread_time),
            _Throttle(self._update_site, _SITE_SHARE, time.process_time),  # counts its background thread too
        )
        self._race: Race | None = None
        self._read_at, self._refreshes, self._order = 0.0, 0, list[int]()
        self._rounds: list[tuple[str, ...]] = []  # the candidates of the first round, and of the latest
        self._activity, self._ending, self._verdict, self._dropped = "", "", "", dict[str, str]()
        self._choice: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._ending = "Stopped" if error else "Finished"
        self._activity = "Finished work is saved." if error else f"It took {duration(time.time() - self._began)}."
        self._ended.set()
        if not self._thread.ident and not error:  # every attempt was reused, so no event started it
            self._thread.start()
        if self._thread.ident:
            self._thread.join()

    def conclude(self, verdict: str, dropped: Mapping[str, str], choice: str | None = None) -> None:
        """Have the page end with the command's own verdict and choice, if any, and with why each candidate is out."""
        self._verdict, self._dropped, self._choice = verdict, dict(dropped), choice

    def on_event(self, event: Event) -> None:
        self._also.on_event(event)
        match event:
            case AttemptSaved():
                for throttle in self._throttles:
                    throttle.has_news = True
            case RoundStarted(candidates):
                self._rounds[1:] = [candidates]
                self._throttles[0].has_news = True
            case StepStarted(label):
                self._activity = f"Running {label}"
            case Note(text):
                self._activity = text
        if isinstance(event, RoundStarted | StepStarted) and not self._thread.ident:
            self._thread.start()

    def _follow(self) -> None:
        try:
            self._open()
            while not self._ended.wait(_TICK_S):
                for throttle in self._throttles:
                    throttle.work_if_due()
                self._write()
            self._read_race()
            if self._ending == "Finished":
                self._update_site()
            self._write()
        except (TryoutsError, OSError) as error:  # the run matters more than its page
            self._also.note(f"The page no longer follows this run. {error}")

    def _open(self) -> None:
        self._update_site()
        self._write()
        write_whole(entrance := self._home / "live.html", _ENTRANCE.format(DEFAULT_SITE, self._id).encode())
        self._also.note(f"Follow it at {entrance.as_uri()}")
        threading.Thread(target=webbrowser.open, args=[entrance.as_uri()], daemon=True).start()  # in case it blocks
        self._read_race()  # not throttled, since it loads NumPy

    def _update_site(self) -> None:
        update_own_site(self._home)
        self._refreshes += 1

    def _read_race(self) -> None:
        from .race import read_race

        with open_store(self._home) as db:
            begin_snapshot(db)
            self._race, self._read_at = read_race(db, self._began), time.time()
        self._order += [id for id in self._race.candidates if id not in self._order]

    def _write(self) -> None:
        race = self._race
        racers = [race.candidates[id] for id in self._order if id in race.candidates] if race else []
        waiting = () if self._ended.is_set() or not self._rounds else self._rounds[0][len(racers) :]
        going = [racer for racer in racers if not self._why_out(racer)]
        done, planned = sum(racer.done for racer in racers), sum(racer.planned for racer in racers)
        left = sum(racer.planned - racer.done for racer in going) + len(waiting) * planned / max(1, len(racers))
        news = {
            "run": self._id,
            "at": time.time(),
            "refreshes": self._refreshes,
            "title": f"{_WORDS[self._work][0]} {race.where if race else ''}",
            "ending": self._ending if self._ended.is_set() else "",
            "activity": self._activity,
            "time_left": self._time_left(going, len(waiting)),
            "share": 1 if self._ending == "Finished" else done / (done + left or 1),
            "racers": [*map(self._row, racers), *({"name": name, "state": "waiting"} for name in waiting)],
            "answer": self._verdict or (race.answer if race else ""),
            "usage": next((local_usage(racer.candidate) for racer in racers if racer.name == self._choice), None),
            "board": race and race.board,
        }
        write_local(self._home, "live", news)

    def _row(self, racer: "Racer") -> Json:
        why, is_choice = self._why_out(racer), racer.name == self._choice
        return {
            "name": racer.name,
            "score": racer.placing.score,
            "rank": racer.placing.rank,
            "done": racer.done,
            "planned": racer.planned,
            "state": "the choice" if is_choice else why,
            "is_out": bool(why),
            "is_marked": is_choice if self._choice else racer.is_close,
        }

    def _why_out(self, racer: "Racer") -> str:
        if why := self._dropped.get(racer.name):
            return f"out: {why}"
        if len(self._rounds) < 2 or racer.name in self._rounds[-1] or self._verdict:
            return ""
        return "stopped" if racer.placing.is_unbeaten or not racer.placing.rank else "stopped: another scores more"

    def _time_left(self, going: list["Racer"], waiting: int) -> str:
        """Say how long the rest takes. A candidate that has not been timed yet is taken to be as slow as the others."""
        if not (timed := [racer for racer in going if racer.seconds_whole]):
            return "Starting"
        whole = fmean(racer.seconds_whole for racer in timed)
        seconds = sum(racer.seconds_left for racer in timed) + whole * (len(going) - len(timed) + waiting)
        seconds = min(self._read_at + seconds, self._deadline) - time.time()
        return _WORDS[self._work][1].format(duration(seconds)) if seconds > 0 else "Running"
