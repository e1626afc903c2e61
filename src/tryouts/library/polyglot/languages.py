"""How each language's tests are run, with no network and no build system but the compiler's own."""

import io
import re
import zipfile
from collections.abc import Callable
from pathlib import Path

from tryouts import RepoTests, Tools, Unavailable
from tryouts.kit.generators import digest
from tryouts.kit.repositories import compile_cpp, conda_prefix
from tryouts.kit.sources import cached_folder, fetch_bytes, notify, offline_folder

from .exercises import CATCH, Exercise, open_copy

MAVEN = "https://repo.maven.apache.org/maven2"
_JUNIT = ("org.junit.platform:junit-platform-console-standalone:1.9.3", "org.assertj:assertj-core:3.25.1")
_JARS_BY_PACKAGE = {
    "io.reactivex": ("io.reactivex.rxjava2:rxjava:2.2.12", "org.reactivestreams:reactive-streams:1.0.3"),
    "org.json": ("org.json:json:20190722",),
}
_FIXTURES = Path(__file__).with_name("fixtures")

# Each script is given the path of its report. The jars come first, so that no class of a model's can replace theirs.
_JAVA = """\
javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -J-Xmx512m -proc:none -d out src/*/java/*.java || exit
java -XX:+UseSerialGC -Xmx512m -ea -cp "$CLASSPATH:out" org.junit.platform.console.ConsoleLauncher \
  --scan-classpath out --reports-dir out >/dev/null 2>&1
mv out/TEST-junit-jupiter.xml "$1" 2>/dev/null || echo "The program ended before its tests did."
"""
# Parallel algorithms run on one thread, since otherwise they need a library that only some systems have.
_CPP = """\
c++ -std=c++17 -Wall -Wextra -Wpedantic -Werror -pthread -DEXERCISM_RUN_ALL_TESTS -D_PSTL_PAR_BACKEND_SERIAL \
  *.cpp "$CATCH_MAIN" -o tests && ./tests --reporter junit --out "$1"
"""
_BABEL = "module.exports = { plugins: ['@babel/plugin-transform-modules-commonjs'] };\n"

Setup = tuple[Tools, RepoTests]


def _python(exercise: Exercise) -> Setup:
    return Tools(packages=("pytest==8.3.5",)), RepoTests("pytest", hidden=exercise.tests)


def _javascript(exercise: Exercise) -> Setup:
    tests = {name: re.sub(r"\bx(test|it)\(", r"\1(", text) for name, text in exercise.tests.items()}
    npm = {name: (_FIXTURES / name).read_text("utf-8") for name in ("package.json", "package-lock.json")}
    # With its compiler on, each of the 50 threads of one test reserves more memory than the sandbox can give them all.
    env = {"NODE_OPTIONS": "--jitless"} if "worker_threads" in str(exercise.solution) else {}
    return Tools(npm=npm, env=env), RepoTests("jest", hidden=tests | {"package.json": "{}", "babel.config.js": _BABEL})


def _go(exercise: Exercise) -> Setup:
    return Tools(languages=("go",)), RepoTests("go", hidden=exercise.tests)


def _rust(exercise: Exercise) -> Setup:
    arguments = ("--test", "*", "--", "--include-ignored")  # the tests of a solution's own do not count
    return Tools(languages=("rust",)), RepoTests("cargo", arguments=arguments, hidden=exercise.tests)


def _java(exercise: Exercise) -> Setup:
    tests = {name: re.sub(r"@Disabled\b(\([^)]*\))?", "", text) for name, text in exercise.tests.items()}
    own = (jar for package, jars in _JARS_BY_PACKAGE.items() if f"import {package}." in str(tests) for jar in jars)
    folder = jar_folder((*_JUNIT, *own))
    tools = Tools(languages=("java",), folders=(str(folder),), env={"CLASSPATH": f"{folder}/*"})
    return tools, RepoTests("junit-xml", ("sh", "-c", _JAVA, "sh"), hidden=tests)


def jar_folder(coordinates: tuple[str, ...]) -> Path:
    """Return a folder of these jars from Maven Central, or of those that the user has put in TRYOUTS_DATA/jars."""
    given = sorted((data / "jars").glob("*.jar")) if (data := offline_folder()) else []

    def fill(folder: Path) -> None:
        for path in given:
            (folder / path.name).write_bytes(path.read_bytes())
        for group, name, version in (jar.split(":") for jar in coordinates if not given):
            notify(f"Downloading {name} from Maven Central (once) ...")
            try:
                content = fetch_bytes(f"{MAVEN}/{group.replace('.', '/')}/{name}/{version}/{name}-{version}.jar")
            except Unavailable as error:
                raise Unavailable(f"{error} Or put the jars of JUnit and AssertJ in TRYOUTS_DATA/jars.") from None
            if not zipfile.is_zipfile(io.BytesIO(content)):
                raise Unavailable(f"The download of {name} is damaged. Run again.")
            (folder / f"{name}.jar").write_bytes(content)

    key = [(path.name, path.stat().st_size) for path in given] or coordinates
    return cached_folder("polyglot", f"jars-{digest(key)}", fill).resolve()


def _cpp(exercise: Exercise) -> Setup:
    def compile_main(folder: Path) -> None:
        notify("Compiling Catch (once) ...")
        (folder / "test").mkdir()
        (folder / "test/catch.hpp").write_text(open_copy().files[CATCH], "utf-8")
        compile_cpp(folder, "-std=c++17", "-DCATCH_CONFIG_MAIN", "-x", "c++", "-c", "test/catch.hpp", "-o", "main.o")

    folders = [catch := cached_folder("polyglot", "catch-2.13.6", compile_main).resolve()]
    if "boost/" in str(exercise.tests):
        folders.append(conda_prefix("libboost-headers 1.*").resolve() / "include")
    env = {"CPLUS_INCLUDE_PATH": ":".join(map(str, folders)), "CATCH_MAIN": str(catch / "main.o")}
    tools = Tools(languages=("cpp",), folders=tuple(map(str, folders)), env=env)
    # The stacks of one test's 1,000 threads must fit into the sandbox.
    script = f"ulimit -s 4096\n{_CPP}" if "<thread>" in str(exercise.tests) else _CPP
    return tools, RepoTests("junit-xml", ("sh", "-c", script, "sh"), hidden=exercise.tests)


# By the name of its folder: what a prompt calls the language, and what gets an exercise of it ready.
LANGUAGES: dict[str, tuple[str, Callable[[Exercise], Setup]]] = {
    "cpp": ("C++17", _cpp),
    "go": ("Go", _go),
    "java": ("Java", _java),
    "javascript": ("JavaScript", _javascript),
    "python": ("Python", _python),
    "rust": ("Rust", _rust),
}
