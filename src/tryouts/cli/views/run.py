"""A run, or the forecast of one, in the terminal."""

from collections.abc import Iterable, Mapping

from ...runner.dry_run import Forecast
from ...runner.run import RunResult
from ...util.units import counted
from .summaries import show_summaries
from .terminal import say


def show_run(result: RunResult) -> None:
    show_summaries(result.summaries)
    show_errors(result.failures)


def show_errors(failures: Mapping[str, str]) -> None:
    for candidate, failure in failures.items():
        say(f"\nError: {candidate}: {failure}", stderr=True)


def show_forecasts(forecasts: Iterable[Forecast]) -> None:
    for forecast in forecasts:
        settings = ", ".join(f"{name}={value!r}" for name, value in forecast.settings.items())
        by_task = ", ".join(f"{task} {calls}" for task, calls in forecast.missing_calls.items())
        say(forecast.candidate, "bold")
        say(f"  Server:    {forecast.start}")
        say(f"  Settings:  {settings or 'those of the task and the server'}")
        say(f"  Missing:   {counted(sum(forecast.missing_calls.values()), 'Call')} ({by_task})")
        if forecast.profiles:
            profiles = ", ".join(f"{task} {profile}" for task, profile in forecast.profiles.items())
            say(f"  Agent:     Pi, whose whole attempt counts as one call above ({profiles})")
        if forecast.judged:
            say(f"  Judging:   {counted(forecast.judged, 'Call')} more")
