"""The public names, and how plugins are found."""

import dataclasses
import inspect
import subprocess
import sys

import pytest

import crawlstream
from crawlstream import plugins as public
from crawlstream.agents.plugins.loading import load
from crawlstream.agents.plugins.plugins import load_plugins
from crawlstream.schemas.errors import InputError

GOOD = """
from crawlstream.plugins import Plugin
class One(Plugin):
    def filter_url(self, candidate): ...
    def fetch_token(self): ...
class Duck:
    async def fetch(self, request, send): ...
duck = Duck()
def process_page(page): ...
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    (tmp_path / "mine.py").write_text(GOOD)
    before = set(sys.modules)
    path = list(sys.path)
    yield tmp_path
    for name in set(sys.modules) - before:
        if str(tmp_path) in repr(sys.modules[name]):
            del sys.modules[name]
    assert [entry for entry in sys.path if not entry.endswith("site")] == path


def test_the_interface_is_pinned():
    assert public.__all__ == ["Candidate", "Drop", "Page", "Plugin", "Send"]
    assert public.Page is crawlstream.Page and issubclass(public.Drop, Exception)
    fields = [field.name for field in dataclasses.fields(public.Candidate)]
    assert fields == ["url", "job", "seed", "meta", "depth", "parent"]
    hooks = {name: hook for name, hook in vars(public.Plugin).items() if name[0] != "_"}
    assert {name: list(inspect.signature(hook).parameters)[1:] for name, hook in hooks.items()} == {
        "filter_url": ["candidate"],
        "score_url": ["candidate"],
        "fetch": ["request", "send"],
        "process_page": ["page"],
    }
    code = "import sys, crawlstream.plugins; sys.exit(bool({'faust', 'confluent_kafka'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("name", "hook"),
    [
        ("mine:One", "filter_url"),
        ("mine:duck", "fetch"),
        ("mine:process_page", "process_page"),
        ("mine", "process_page"),
        ("mine.py:Duck", "fetch"),
        ("./mine.py", "process_page"),
    ],
)
def test_each_form_of_name(folder, name, hook):
    assert [(each.name, list(each.hooks)) for each in load([name])] == [(name, [hook])]


def test_only_the_hooks_in_use_are_on(folder):
    assert load_plugins([], 5) is None
    loaded = load_plugins(["mine:One"], 5)
    assert (loaded.names, loaded.has_url_hooks, loaded.wrap, loaded.has_page_hooks) == (
        ("mine:One",),
        True,
        None,
        False,
    )


def test_the_folder_gives_neighbours_and_shadows_nothing(folder):
    (folder / "near.py").write_text("import colorsys, mine\nassert colorsys.rgb_to_hls\nOne = mine.One")
    (folder / "colorsys.py").write_text(GOOD)
    assert [each.name for each in load(["near:One", "mine:One", "./colorsys.py:One"])] == [
        "near:One",
        "./colorsys.py:One",
    ]
    assert not hasattr(sys.modules["colorsys"], "One")
    with pytest.raises(InputError, match=r"has no One. For the file in this folder, write ./colorsys.py:One"):
        load(["colorsys:One"])


def test_installed_ones_follow_by_name_and_come_once(folder):
    info = folder / "site" / "extra-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: extra\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[crawlstream.plugins]\nz = extra:One\nm = extra:Duck\na = extra\n")
    (folder / "site" / "extra.py").write_text(GOOD)
    sys.path.append(str(folder / "site"))
    assert [each.name for each in load([])] == ["a", "m", "z"]
    assert [each.name for each in load(["site/extra.py:Duck", "mine"])] == ["site/extra.py:Duck", "mine", "a", "z"]
    (info / "entry_points.txt").write_text("[crawlstream.plugins]\nold = extra:Gone\n")
    with pytest.raises(InputError, match=r"plugin old \(the entry point extra:Gone\) cannot be loaded"):
        load([])


@pytest.mark.parametrize(
    ("name", "code", "message"),
    [
        ("absent:X", "", "no module absent is installed or in"),
        ("absent.py:X", "", "there is no file"),
        ("a b:X", "", "write module:name"),
        (":X", "", "write module:name"),
        ("bad:X", "", "bad.py has no X"),
        ("bad:X", "\nimport absent", "ModuleNotFoundError: No module named 'absent' (bad.py, line 2)"),
        ("bad.py:X", "def (", "SyntaxError: invalid syntax (bad.py, line 1)"),
        ("bad:X", "raise SystemExit(0)", "SystemExit: 0"),
        ("bad.X", "", "write bad:X"),
        ("bad.py", "class X:\n def filter_url(self, c): ...", "For its class, add :X"),
        ("bad:X", "X = 3", "it has none of the hooks filter_url, score_url, fetch, process_page"),
        ("bad:X", "from crawlstream.plugins import Plugin as X", "it has none of the hooks"),
        ("bad:X", "class X:\n def __init__(self, needed): ...", "missing 1 required positional argument"),
        ("bad:X", "class X:\n def filter_urls(self, c): ...", "filter_urls is not a hook. Name it filter_url"),
        ("bad", "def filter_url(c): ...\ndef proces_page(p): ...", "proces_page is not a hook. Name it process_page"),
        ("bad", "def score(c): ...", "Name it score_url"),
        ("bad:X", "class X:\n def filter_url(c): ...", "must be callable as filter_url(candidate)"),
        ("bad", "score_url = 3", "must be callable as score_url(candidate)"),
        ("bad", "def fetch(request, send): ...", "must be an `async def`"),
    ],
)
def test_a_bad_plugin_is_refused_by_name(folder, name, code, message):
    (folder / "bad.py").write_text(code)
    with pytest.raises(InputError) as caught:
        load(["mine", name])
    assert str(caught.value).startswith(f"The plugin {name} cannot be loaded: ") and message in str(caught.value)
