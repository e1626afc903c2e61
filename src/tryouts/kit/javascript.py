"""Run JavaScript and TypeScript in the sandbox."""

from ..checks.code.javascript import evaluate
from ..checks.typescript.compiler import toolchains
from ..checks.typescript.solution import TypescriptResult, compile_and_test, extract_solution, imported_names

__all__ = [
    "TypescriptResult", "compile_and_test", "evaluate", "extract_solution", "imported_names", "install_typescript",
]  # fmt: skip


def install_typescript() -> None:
    """Install Node, TypeScript and ESLint now. Otherwise `compile_and_test` does so on first use."""
    toolchains()
