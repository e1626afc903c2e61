"""What a dry run says would happen."""

from collections.abc import Iterable

from ...runner.dry_run import Forecast
from ...util.units import counted, gigabytes
from .terminal import say


def show_forecasts(forecasts: Iterable[Forecast]) -> None:
    for forecast in forecasts:
        settings = ", ".join(f"{name}={value!r}" for name, value in forecast.settings.items())
        by_task = ", ".join(f"{task} {calls}" for task, calls in forecast.missing_calls.items())
        say(forecast.candidate, "bold")
        say(f"  Server:    {forecast.start}")
        if forecast.download_bytes:
            say(f"  Download:  {gigabytes(forecast.download_bytes)}")
        say(f"  Settings:  {settings or 'those of the task and the server'}")
        say(f"  Missing:   {counted(sum(forecast.missing_calls.values()), 'call')} ({by_task})")
        if forecast.spot_checks:
            asked = f"up to {forecast.spot_checks} stored attempts are made again first"
            say(f"  Checking:  {asked}. If their scores differ, nothing is reused")
        if forecast.profiles:
            profiles = ", ".join(f"{task} {profile}" for task, profile in forecast.profiles.items())
            say(f"  Agent:     Pi, whose whole attempt counts as one call above ({profiles})")
        if forecast.judged:
            say(f"  Judging:   {counted(forecast.judged, 'call')} more")
