"""How a result shows itself in a notebook."""

import pkgutil


def result_as_html(result: object) -> str:
    """Return a result as the terminal shows it. The views lie above the results, so they are found by name."""
    return str(pkgutil.resolve_name("tryouts.cli.views.notebook:as_html")(result))
