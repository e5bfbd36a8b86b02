import functools
import hashlib
import http.server
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import jgo.maven
import pytest

from crawlstream.local import downloads
from crawlstream.local.cache import cache_folder, cached
from crawlstream.local.runtime import find_runtime, installed_java
from crawlstream.local.startup_cache import class_archive_options
from crawlstream.schemas.errors import CrawlstreamError
from tests.local.children import python


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CRAWLSTREAM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(downloads, "_RETRY_PAUSES", (0,))


@pytest.mark.parametrize(
    ("chosen", "xdg", "expected"),
    [("/a", "/b", "/a"), ("", "/b", "/b/crawlstream"), ("", "", "/h/.cache/crawlstream"), ("~/c", "", "/h/c")],
)
def test_cache_folder(monkeypatch, chosen, xdg, expected):
    monkeypatch.setenv("CRAWLSTREAM_CACHE", chosen)
    monkeypatch.setenv("XDG_CACHE_HOME", xdg)
    monkeypatch.setenv("HOME", "/h")
    assert str(cache_folder()) == expected


def test_runs_that_wait_for_a_killed_download_do_it_again_once(empty_cache):
    code = """
        from crawlstream.local.cache import cached
        cached("entry", lambda folder: ((folder / "half").touch(), print(), time.sleep(300)))
    """
    fills = []

    def fill(folder):
        fills.append(list(folder.iterdir()))
        (folder / "whole").touch()

    with ThreadPoolExecutor(3) as pool, python(code) as first:
        first.stdout.readline()
        runs = [pool.submit(cached, "entry", fill) for _ in range(3)]
    assert all((run.result() / "whole").exists() for run in runs)
    assert fills == [[]]


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("j")])
def test_a_damaged_entry_is_fetched_again(empty_cache, damage):
    def fill(folder):
        (folder / "a.jar").write_text("jar")

    damage(cached("entry", fill) / "a.jar")
    assert (cached("entry", fill) / "a.jar").read_text() == "jar"


def test_a_cache_that_cannot_be_written_is_named(empty_cache):
    cache_folder().touch()
    with pytest.raises(CrawlstreamError, match=r"Cannot write to the cache folder .* Set CRAWLSTREAM_CACHE"):
        cached("entry", print)


@pytest.mark.parametrize(
    ("home", "path", "expected"),
    [
        ('openjdk version "21.0.2"', ['openjdk version "17.0.1"'], 0),
        ('java version "1.8.0_402"', ['openjdk version "11.0.2"', 'openjdk version "25" 2025-09-16'], 2),
        ("Unable to locate a Java Runtime.", ['openjdk version "17-ea"'], 1),
        ('openjdk version "16.0.2"', [], None),
    ],
)
def test_the_first_java_that_is_new_enough_is_chosen(tmp_path, monkeypatch, home, path, expected):
    javas = [tmp_path / str(i) / "bin" / "java" for i in range(1 + len(path))]
    for java, banner in zip(javas, [home, *path], strict=True):
        java.parent.mkdir(parents=True)
        java.write_text(f"#!/bin/sh\necho '{banner}' >&2\n")
        java.chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "0"))
    monkeypatch.setenv("PATH", ":".join(str(java.parent) for java in javas[1:]))
    assert installed_java() == (None if expected is None else javas[expected])


def test_a_cached_runtime_loads_no_downloader_and_java_accepts_its_archive():
    runtime = find_runtime()
    (option,) = class_archive_options(runtime)
    check = [
        runtime.java,
        "-Xshare:on",
        option,
        "-Xlog:class+load",
        "-cp",
        runtime.classpath,
        "kafka.Kafka",
        "--version",
    ]
    assert b"kafka.Kafka source: shared objects file" in subprocess.run(check, capture_output=True).stdout
    code = """
        from crawlstream.local import broker
        broker.find_runtime()
        print(sorted({"jgo", "rattler", "httpx", "faust"} & set(sys.modules)))
    """
    with python(code) as process:
        assert process.stdout.readline() == b"[]\n"


@pytest.fixture
def maven(tmp_path, monkeypatch, empty_cache):
    """A Maven repository on loopback, where `app` needs `lib` to run and `tool` to be tested."""
    needs = "".join(
        f"<dependency><groupId>g</groupId><artifactId>{name}</artifactId><version>1</version><scope>{scope}</scope>"
        "</dependency>"
        for name, scope in [("lib", "runtime"), ("tool", "test")]
    )
    for name, dependencies in [("app", needs), ("lib", ""), ("tool", "")]:
        folder = tmp_path / "maven" / "g" / name / "1"
        folder.mkdir(parents=True)
        identity = f"<groupId>g</groupId><artifactId>{name}</artifactId><version>1</version>"
        pom = f"<project>{identity}<dependencies>{dependencies}</dependencies></project>"
        for ending, content in [("pom", pom), ("jar", f"the {name} jar")]:
            (folder / f"{name}-1.{ending}").write_text(content)
            (folder / f"{name}-1.{ending}.sha1").write_text(hashlib.sha1(content.encode()).hexdigest())
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "maven")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        remote = {"central": f"http://127.0.0.1:{server.server_port}"}
        monkeypatch.setattr(jgo.maven, "MavenContext", functools.partial(jgo.maven.MavenContext, remote_repos=remote))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield tmp_path / "maven"
        server.shutdown()


def download_app():
    return cached("app", lambda folder: downloads.download_jars("App", ["g:app:1"], folder))


def test_jars_come_with_what_they_need_at_run_time(maven, capsys):
    jars = {jar.name: jar.read_text() for jar in download_app().rglob("*.jar")}
    assert jars == {"app-1.jar": "the app jar", "lib-1.jar": "the lib jar"}
    assert "Downloading App from Maven Central" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_text("cut"), r"lib-1\.jar does not match its checksum"),
        (lambda path: path.unlink(), r"HTTP 404 for lib-1\.jar"),
    ],
)
def test_a_bad_download_is_not_kept(maven, damage, message):
    jar = maven / "g/lib/1/lib-1.jar"
    damage(jar)
    with pytest.raises(CrawlstreamError, match=message):
        download_app()
    jar.write_text("the lib jar")
    assert (download_app() / "lib-1.jar").read_text() == "the lib jar"


@pytest.mark.parametrize("call", ["download_jars('It', ['g:app:1'], folder)", "download_program('It', 'app', folder)"])
def test_offline_is_one_clear_message(tmp_path, call):
    code = f"""
import pathlib, sys
from crawlstream.local import downloads
downloads._RETRY_PAUSES, folder = (), pathlib.Path(sys.argv[1])
try:
    downloads.{call}
except downloads.CrawlstreamError as error:
    print(error)
"""
    with socket.socket() as dead_proxy:
        dead_proxy.bind(("127.0.0.1", 0))
        env = {"HTTPS_PROXY": f"http://127.0.0.1:{dead_proxy.getsockname()[1]}", "HOME": str(tmp_path)}
        result = subprocess.run([sys.executable, "-c", code, tmp_path], env=env, capture_output=True, text=True)
    (message,) = result.stdout.splitlines()
    assert message.startswith("Could not download It from ")
    assert "Connection refused" in message
    assert "needs the network" in message
    assert "Caused by" not in message
