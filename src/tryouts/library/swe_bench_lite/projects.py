"""How each project's tests run. The instances of a project that has no entry are skipped."""

from tryouts import Tools

_PYTEST = "pytest==7.4.4"
_DJANGO = ("asgiref==3.7.2", "sqlparse==0.4.4", "pytz==2023.3", "tzdata==2023.3", "jinja2==3.1.2", "docutils==0.20.1")
_PYTEST_NEEDS = (
    *("atomicwrites==1.4.1", "attrs==19.1.0", "exceptiongroup==1.1.3", "importlib-metadata==4.13.0"),
    *("iniconfig==2.0.0", "more-itertools==8.14.0", "packaging==23.1", "py==1.11.0", "six==1.16.0", "toml==0.10.2"),
    *("tomli==2.0.1", "wcwidth==0.2.6", "setuptools==59.8.0"),
)
_SPHINX = (
    *(_PYTEST, "alabaster==0.7.12", "babel==2.12.1", "docutils==0.16", "html5lib==1.1", "imagesize==1.4.1"),
    *("jinja2==2.11.3", "markupsafe==2.0.1", "pygments==2.11.2", "requests==2.31.0", "setuptools==59.8.0"),
    *("snowballstemmer==2.2.0", "importlib-metadata==4.13.0", "sphinxcontrib-applehelp==1.0.2"),
    *("sphinxcontrib-devhelp==1.0.2", "sphinxcontrib-htmlhelp==2.0.0", "sphinxcontrib-jsmath==1.0.1"),
    *("sphinxcontrib-qthelp==1.0.3", "sphinxcontrib-serializinghtml==1.1.5"),
)
_FLASK = (
    *(_PYTEST, "blinker==1.6.2", "click==8.1.3", "itsdangerous==2.1.2", "jinja2==3.1.2", "python-dotenv==1.0.0"),
    "werkzeug==2.3.7",
)

# The Python version and the packages, by project and by the first release series that needs them.
_ENVIRONMENTS: dict[str, dict[tuple[int, int], tuple[str, tuple[str, ...]]]] = {
    "django": {(0, 0): ("3.8", _DJANGO), (4, 0): ("3.9", _DJANGO), (5, 0): ("3.11", _DJANGO)},
    "sympy": {(0, 0): ("3.8", ("mpmath==1.3.0",))},
    "flask": {(0, 0): ("3.11", _FLASK)},
    "pytest": {
        (0, 0): ("3.8", (*_PYTEST_NEEDS, "pluggy==0.13.1")),
        (7, 0): ("3.8", (*_PYTEST_NEEDS[:1], "attrs==23.1.0", *_PYTEST_NEEDS[2:], "pluggy==1.3.0")),
    },
    "sphinx": {(0, 0): ("3.8", _SPHINX)},
}
SUPPORTED = tuple(_ENVIRONMENTS)


def tools_for(project: str, series: tuple[int, int]) -> Tools:
    """Return the Python version and packages that the tests of this release series need."""
    environments = _ENVIRONMENTS[project]
    python, packages = environments[max(first for first in environments if first <= series)]
    return Tools(python=python, packages=packages, env={"PYTHONPATH": "src" if project in ("flask", "pytest") else "."})
