"""The cadre, as one of Pi's providers."""

from collections.abc import Mapping

from ...records import Json
from ..cadre_config import CadreConfig
from ..config import USUAL_LARGE
from ..status import MODEL

PROVIDER = "tryouts"


def provider(url: str, windows: Mapping[str, int]) -> Json:
    """In the form of Pi's models.json. The cadre sets the thinking, so Pi is told of none."""
    free = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0)
    same = {"reasoning": False, "input": ["text"], "cost": free}
    models = [{"id": id, "name": id, "contextWindow": n, "maxTokens": n // 2} | same for id, n in windows.items()]
    return {"baseUrl": url, "api": "openai-completions", "apiKey": "none", "models": models}


def planned_provider(lineup: CadreConfig) -> Json:
    """Of a cadre that does not run yet."""
    window = lineup.large.settings.over(USUAL_LARGE.settings).context
    assert window
    return provider(f"http://127.0.0.1:{lineup.port}/v1", {MODEL: window})
