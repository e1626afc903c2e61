"""Where packages come from and where they are built, against two indexes on loopback."""

import base64
import io
import json
import os
import subprocess
import tarfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import tryouts
from tryouts import Tools
from tryouts.errors import Unavailable
from tryouts.sandbox.environments import toolchains_for
from tryouts.sandbox.run import run_sandboxed
from tryouts.tasks.from_repo.python_needs import python_needs
from tryouts.util.install import cache_dir

BACKEND = """
import os, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    saw = [name for name in ("PLANTED",) if name in os.environ] + [path for path in PLANTED if os.path.exists(path)]
    saw = saw if __name__ == "backend" else []  # else a test is publishing a wheel
    info, wheel = f"{NAME}-{VERSION}.dist-info", f"{NAME}-{VERSION}-py3-none-any.whl"
    needs = "".join(f"Requires-Dist: {need}\\n" for need in NEEDS)
    with zipfile.ZipFile(os.path.join(folder, wheel), "w") as file:
        file.writestr(f"{NAME}.py", f"ORIGIN = {ORIGIN!r}\\nSAW = {saw!r}\\n")
        file.writestr(f"{NAME}.pth", f"import os; 'PLANTED' in os.environ and open({PLANTED[0] + '.ran'!r}, 'w')\\n")
        file.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\\nName: {NAME}\\nVersion: {VERSION}\\n{needs}")
        file.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        file.writestr(f"{info}/RECORD", "")
    return wheel
"""
BUILD_SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
SHOP = "import acme_lib\n\n\ndef total(prices, discount):\n    return sum(prices) - discount\n"
TESTS = """import unittest, acme_lib, shop

class Test(unittest.TestCase):
    def test_total(self):
        assert (acme_lib.ORIGIN, shop.total([1, 2], 1)) == ("private", 2)
"""


def source_files(name, origin, version="1.0", needs=()):
    planted = [str(Path("planted").resolve())]
    values = f"NAME, ORIGIN, VERSION, NEEDS, PLANTED = {(name, origin, version, needs, planted)!r}\n"
    return {"pyproject.toml": BUILD_SYSTEM, "backend.py": values + BACKEND}


def write(folder, files):
    for name, text in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return Path(folder).resolve()


def commit(folder, files):
    git = ["git", "-C", write(folder, files), "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "--no-gpg-sign", "-qm", "Change"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    return Path(folder).resolve()


class Index:
    def __init__(self, origin):
        self.origin, self.folder, self.asked, self.login = origin, Path(origin).resolve(), [], None
        index = self

        class Handler(SimpleHTTPRequestHandler):
            def do_GET(self):
                index.asked.append(self.path)
                if index.login and self.headers["Authorization"] != f"Basic {base64.b64encode(index.login).decode()}":
                    return self.send_error(403)
                return super().do_GET()

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), lambda *given: Handler(*given, directory=self.folder))
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def add(self, name, version="1.0", needs=(), *, wheel=True):
        files = source_files(name, self.origin, version, needs)
        (folder := self.folder / name.replace("_", "-")).mkdir(parents=True, exist_ok=True)
        if wheel:
            exec(files["backend.py"], backend := {})
            return backend["build_wheel"](folder)
        with tarfile.open(folder / f"{name}-{version}.tar.gz", "w:gz") as archive:
            for path, text in files.items():
                (member := tarfile.TarInfo(f"{name}-{version}/{path}")).size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
        return f"{self.url}/{folder.name}/{name}-{version}.tar.gz"


@pytest.fixture
def indexes(monkeypatch, tmp_path):
    """The default index, on which a stranger has published acme-lib, and a private one."""
    public, private = Index("public"), Index("private")
    public.add("acme_lib", "99.0", wheel=False)
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    settings = {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": public.url, "PIP_NO_CACHE_DIR": "1", "PIP_RETRIES": "0"}
    for name, value in (settings | {"npm_config_registry": public.url, "PLANTED": "dummy"}).items():
        monkeypatch.setenv(name, value)
    (cache := tmp_path / "cache").mkdir()
    (cache / "programs").symlink_to(cache_dir("programs"))  # so that only the packages are installed afresh
    monkeypatch.setenv("TRYOUTS_CACHE", str(cache))
    Path("planted").write_text("dummy")
    yield public, private
    for index in (public, private):
        index.server.shutdown()
        index.server.server_close()
    assert not Path("planted.ran").exists()


def report(tools, *modules):
    """Return, for each module, its origin and what its build saw."""
    code = f"import json; print(json.dumps([[m.ORIGIN, *m.SAW] for m in map(__import__, {modules!r})]))"
    done = run_sandboxed(["python", "-c", code], toolchains=toolchains_for(tools, with_node=False))
    return json.loads(done.stdout or json.dumps(done.stderr))


def test_every_kind_of_source_is_built_in_the_sandbox(indexes):
    public, private = indexes
    public.add("top", needs=["acme-lib"])
    folder, git = write("folder", source_files("b", "folder")), commit("git", source_files("c", "git"))
    packages = ("top", f"a @ {private.add('a', wheel=False)}", "-e", str(folder), f"c @ git+{git.as_uri()}")

    assert report(Tools(packages=packages), "acme_lib", "a", "b", "c") == [["public"], ["private"], ["folder"], ["git"]]


def test_a_source_that_only_a_dependency_asks_for_by_url_is_refused(indexes):
    public, private = indexes
    public.add("top", needs=[f"inner @ {private.add('inner', wheel=False)}"])
    with pytest.raises(Unavailable, match="inner @ URL"):
        toolchains_for(Tools(packages=("top",)))


def test_a_private_package_brings_its_private_dependencies_and_never_the_project_itself(indexes):
    public, private = indexes
    private.add("top", needs=["acme-lib", "open", "shop>=5"])
    private.add("acme_lib", wheel=False)
    public.add("open")
    pyproject = f"""
    [tool.poetry]
    name = "shop"
    dependencies = {{ top = {{ version = "*", source = "ours" }} }}
    source = [{{ name = "ours", url = "{private.url}", priority = "explicit" }}]
    """
    tools = python_needs({"pyproject.toml": pyproject}, [])

    assert report(tools, "top", "acme_lib", "open") == [["private"], ["private"], ["public"]]
    assert all("open" in path for path in public.asked)


def test_a_private_index_that_fails_is_not_replaced_by_the_default_one(indexes):
    public, private = indexes
    private.login = b"me:unknown"
    with pytest.raises(Unavailable, match=r"\.netrc"):
        toolchains_for(python_needs({"requirements.txt": f"--extra-index-url {private.url}\nacme-lib"}, []))
    assert not public.asked


def test_a_folder_s_own_private_dependency_is_refused(indexes):
    files = source_files("top", "folder", needs=["acme-lib"])
    files["pyproject.toml"] += '[tool.uv.sources]\nacme-lib = { path = "../lib" }'
    with pytest.raises(Unavailable, match="acme-lib may be private"):
        toolchains_for(Tools(packages=(str(write("top", files)),)))
    assert not indexes[0].asked


def test_the_login_of_an_index_is_used_and_not_saved(indexes):
    public, private = indexes
    private.add("acme_lib")
    private.login = b"me:dummy-password"
    needs = f"--index-url {private.url.replace('//', '//me:dummy-password@')}\nacme-lib\n"
    repo = commit("shop", {"requirements.txt": needs, "shop.py": SHOP, "test_shop.py": TESTS})

    made = tryouts.from_repo(repo, kinds="defect", test_command="python -m unittest")

    assert made.harvests[0].kept == 1 and not public.asked
    assert not [path for path in made.folder.rglob("*") if path.is_file() and b"dummy-password" in path.read_bytes()]


@pytest.mark.parametrize("inside", [True, False])
def test_a_sibling_in_the_repository_is_used(indexes, inside):
    library = source_files("acme_lib", "private") | {"acme_lib.py": "ORIGIN = 'private'"}
    library["pyproject.toml"] += "[project]\nname = 'acme-lib'"
    app = {"requirements.txt": "acme-lib", "shop.py": SHOP, "test_shop.py": TESTS}
    files = {f"{'app/' * inside}lib/{name}": text for name, text in library.items()}
    repo = commit("all", files | {f"app/{name}": text for name, text in app.items()})

    made = tryouts.from_repo(repo / "app", kinds="defect", test_command="python -m unittest")

    assert made.harvests[0].kept == 1 and not indexes[0].asked


OURS = "https://ours.example/simple"
NEEDS = '[project]\nname = "shop"\ndependencies = ["Acme_Lib"]\n'
POETRY = "[tool.poetry.dependencies]\nacme-lib = "
LOCK = '[[package]]\nname = "acme-lib"\nsource = '


@pytest.mark.parametrize(
    ("files", "origin"),
    [
        ({"pyproject.toml": POETRY + '{ path = "../acme" }'}, "file:///acme"),
        ({"pyproject.toml": POETRY + '{ git = "git@h:a/b.git", tag = "v1" }'}, "git+ssh://git@h/a/b.git@v1"),
        ({"pyproject.toml": POETRY + '[{ url = "https://h/a.zip" }]'}, "https://h/a.zip"),
        ({"pyproject.toml": POETRY + '{ source = "unknown" }'}, ()),
        ({"pyproject.toml": POETRY + f'"*"\n[[tool.poetry.source]]\nname = "a"\nurl = "{OURS}"'}, (OURS,)),
        ({"pyproject.toml": NEEDS + "[tool.uv.sources]\nacme-lib = { workspace = true }"}, ()),
        ({"pyproject.toml": NEEDS + '[tool.uv.sources]\nacme-lib = { path = "/acme" }'}, "file:///acme"),
        ({"pyproject.toml": NEEDS + f'[[tool.uv.index]]\nurl = "{OURS}"'}, (OURS, "default")),
        ({"pyproject.toml": NEEDS + f'[tool.uv]\nindex-url = "{OURS}"'}, (OURS,)),
        ({"pyproject.toml": NEEDS, "uv.toml": f'index = [{{ url = "{OURS}", default = true }}]'}, (OURS,)),
        ({"pyproject.toml": NEEDS + f'[[tool.pdm.source]]\nname = "pypi"\nurl = "{OURS}"'}, (OURS,)),
        ({"pyproject.toml": NEEDS, "uv.lock": LOCK + f'{{ registry = "{OURS}" }}'}, (OURS,)),
        ({"pyproject.toml": NEEDS, "uv.lock": LOCK + '{ git = "https://h/a?tag=v#12" }'}, "git+https://h/a@12"),
        ({"pyproject.toml": NEEDS, "poetry.lock": LOCK + f'{{ type = "legacy", url = "{OURS}" }}'}, (OURS,)),
        ({"pyproject.toml": NEEDS, "poetry.lock": LOCK + '{ type = "directory", url = "../acme" }'}, "file:///acme"),
        (
            {"pyproject.toml": NEEDS, "requirements.txt": "-e git+https://h/a#egg=acme_lib"},
            "git+https://h/a#egg=acme_lib",
        ),
        ({"Pipfile": f'source = [{{ name = "a", url = "{OURS}" }}]\npackages.acme-lib.index = "a"'}, (OURS,)),
        ({"requirements.txt": f"-i{OURS}\nacme-lib"}, (OURS,)),
        ({"requirements.txt": f"--extra-index-url={OURS}  # ours\nacme-lib"}, (OURS, "default")),
        ({"requirements.txt": "--no-index --find-links wheels\nacme-lib"}, ("links:file:///shop/wheels",)),
        ({"requirements.txt": "--index-url ${INDEX}\nacme-lib"}, ()),
        ({"requirements.txt": "-r a/b.txt", "a/b.txt": "-c c.txt\nacme-lib", "a/c.txt": f"-i \\\n {OURS}"}, (OURS,)),
        ({"requirements.txt": "-r ignored.txt\nacme-lib"}, ()),
        ({"requirements.txt": "acme-lib @ https://h/a.zip"}, "https://h/a.zip"),
        ({"setup.py": "setup(install_requires=['acme-lib @ git+https://h/a@v1'])"}, "git+https://h/a@v1"),
        (
            {"setup.py": f"setup(install_requires=['acme-lib'], dependency_links=['{OURS}'])"},
            (f"links:{OURS}", "default"),
        ),
        ({"setup.cfg": f"[options]\ninstall_requires = acme-lib\n[easy_install]\nindex_url = {OURS}"}, (OURS,)),
    ],
)
def test_a_declared_source_is_kept(files, origin):
    tools = python_needs(files, [], Path("/shop"))
    if isinstance(origin, str):
        assert (tools.packages, tools.sources["acme-lib"]) == ((f"acme-lib @ {origin}",), ())
    else:
        assert (tools.packages, tools.sources.get("acme-lib", tools.sources.get("*"))) == (("acme-lib",), origin)


def test_a_package_inside_the_project_goes_on_the_path_with_its_needs():
    files = {"requirements.txt": "-e ./libs/a[x]\nacme-lib\n-e .", "libs/a/src/a.py": ""}
    files["libs/a/setup.py"] = "setup(name='acme-lib', install_requires=['b'], extras_require={'x': ['c'], 'y': ['d']})"
    expected = {"sources": {"acme-lib": ("provided",)}, "env": {"PYTHONPATH": ".:libs/a/src:libs/a"}}

    assert python_needs(files, []) == Tools(packages=("b", "c"), **expected)


@pytest.mark.parametrize(
    ("package", "files"),
    [
        ({}, {".npmrc": "@acme:registry=https://ours.example/\n//ours.example/:_authToken=dummy"}),
        ({}, {".npmrc": "registry = ${OURS}", ".gitignore": ".npmrc"}),
        ({}, {".yarnrc.yml": 'npmScopes:\n  acme:\n    npmRegistryServer: "https://ours.example"'}),
        ({}, {"yarn.lock": '"@acme/lib@*":\n  resolved "https://ours.example/lib.tgz"'}),
        ({}, {"packages/lib/package.json": '{"name": "@acme/lib"}'}),
        ({"workspaces": ["packages/*"]}, {}),
        ({"devDependencies": {"other": "file:../other"}}, {}),
    ],
)
def test_npm_is_not_asked_for_a_private_package(indexes, package, files):
    manifest = json.dumps({"dependencies": {"@acme/lib": "*"}} | package)
    with pytest.raises(Unavailable, match="Install its packages in the checkout"):
        tryouts.from_repo(commit("js", {"package.json": manifest, "a.test.js": ""} | files))
    assert not indexes[0].asked


def test_npm_runs_no_script_of_a_package_from_git(indexes, tmp_path):
    scripts = dict.fromkeys(("prepare", "postinstall"), f"touch {tmp_path}/planted.ran")
    library = commit("lib", {"package.json": json.dumps({"name": "lib", "version": "1.0.0", "scripts": scripts})})
    manifest = json.dumps({"dependencies": {"lib": f"git+{library.as_uri()}"}})
    with pytest.raises(tryouts.TryoutsError):
        tryouts.from_repo(commit("js", {"package.json": manifest, "a.test.js": ""}))
    assert not Path("planted.ran").exists()


@pytest.mark.parametrize("way", ["git", "links", "variable", "given index", "given path", "uv"])
def test_the_command_line_installs_from_each_source(indexes, cli, monkeypatch, way):
    public, private = indexes
    private.add("acme_lib")
    library = commit("lib", source_files("acme_lib", "private"))
    uv = f'[tool.uv]\nsources.acme-lib.index = "a"\nindex = [{{ name = "a", url = "{private.url}", explicit = true }}]'
    monkeypatch.setenv("OURS", private.url)
    files, *options = {
        "git": [{"pyproject.toml": POETRY + f'{{ git = "{library.as_uri()}" }}'}],
        "links": [{"requirements.txt": f"-f {private.folder}/acme-lib\nacme-lib"}],
        "variable": [{"requirements.txt": "-i ${OURS}\nacme-lib"}],
        "given index": [{"requirements.txt": "-i ${UNSET}\nacme-lib"}, f"--package=--index-url={private.url}"],
        "given path": [{"pyproject.toml": POETRY + '{ path = "../gone" }'}, "--package", "acme-lib @ ./lib"],
        "uv": [{"pyproject.toml": NEEDS + uv}],
    }[way]
    repo = commit("shop", files | {"shop.py": SHOP, "test_shop.py": TESTS})

    done = cli("tasks", "from-repo", repo, "--kind=defect", "--test-command", "python -m unittest", *options)

    assert "defect: 1 kept" in done.stdout and not public.asked
