"""Runs crawlstream or a peer on some seeds, and measures it."""

import compileall
import contextlib
import ctypes
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec
import psutil

from bench.servers import NETWORK
from crawlstream.local.process import spawn, stop_process
from tests.promises.releases import RELEASES, check_out
from tests.support.jobs import new_name
from tests.support.processes import CRAWLSTREAM, ROOT, environment

PEERS = Path(__file__).with_name("peers")
BUILT = ROOT / ".venv" / "peers"
US = "crawlstream"
RELEASE = "release"  # the latest one, from git history
OURS = US, RELEASE
_PR_SET_CHILD_SUBREAPER = 36


class _Page(msgspec.Struct):
    url: str
    status: int


@dataclass
class Run:
    pages: list[str]  # HTML with status 200
    seconds: float
    cpu: float  # of the command and its children
    broker_cpu: float
    peak_bytes: int  # of the largest of them

    def cost_per_page(self, start):
        """CPU seconds in the crawler and in the broker, less those of the Run `start`, which only started."""
        pages = len(set(self.pages))
        return (self.cpu - start.cpu) / pages, (self.broker_cpu - start.broker_cpu) / pages


def cpu_of(pid):
    return sum(psutil.Process(pid).cpu_times()[:2])


def bytes_in(folder, pattern="*"):
    """On disk: Kafka's index files are sparse."""
    return sum(path.stat().st_blocks * 512 for path in folder.rglob(pattern) if path.is_file())


@cache
def _release():
    folder = BUILT / RELEASE
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    checkout = check_out(list(RELEASES.values())[-1], folder)
    compileall.compile_dir(folder, quiet=1)  # or its first run would pay, and that one is taken off the others
    return checkout


@cache
def peer_command(name):
    """None for Colly where there is no Go."""
    if name == "bare":
        return [sys.executable, "-P", PEERS / "bare.py"]
    if name == "scrapy-fifo":
        return ["env", "SCRAPY_FIFO=1", *peer_command("scrapy")]
    if name == "colly":
        if not shutil.which("go"):
            return None
        folder = BUILT / "colly"
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(PEERS / "with_colly.go", folder)
        (folder / "go.mod").write_text("module peer\ngo 1.24\nrequire github.com/gocolly/colly/v2 v2.3.0\n")
        subprocess.run(["go", "build", "-mod=mod", "-o", "peer", "."], cwd=folder, check=True)
        return [folder / "peer"]
    if name == "crawl4ai":  # apart, so that its many requirements do not choose the others' versions
        return [_environment("crawl4ai", "requirements-crawl4ai.txt"), PEERS / "with_crawl4ai.py"]
    return [_environment("python", "requirements.txt"), PEERS / f"with_{name}.py"]


def _environment(name, requirements):
    """The Python of a virtual environment, which is installed again only when its requirements have changed."""
    folder = BUILT / name
    python = folder / "bin" / "python"
    installed = folder / "installed.txt"
    wanted = (PEERS / requirements).read_text()
    if not installed.exists() or installed.read_text() != wanted:
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        install = [python, "-m", "pip", "install", "-q", "--disable-pip-version-check", "-r", PEERS / requirements]
        subprocess.run(install, check=True)
        installed.write_text(wanted)
    return python


@contextlib.contextmanager
def running(name, bench, seeds, *flags, delay=0, scope="host"):
    """`flags` are for crawlstream. The pages go to `bench.folder`/pages.jsonl."""
    seed_file, output = bench.folder / "seeds.txt", bench.folder / "pages.jsonl"
    seed_file.write_text("\n".join(seeds))
    output.unlink(missing_ok=True)
    if name in OURS:
        command = [
            *CRAWLSTREAM,
            "crawl",
            "--seeds",
            seed_file,
            "-o",
            output,
            "--delay",
            delay,
            "--scope",
            scope,
            *flags,
        ]
    else:
        command = [*peer_command(name), seed_file, output, delay, scope]
    variables = environment(brokers=bench.broker.address, prefix=new_name("bench"), allow_networks=NETWORK)
    if name == RELEASE:
        variables |= _release().variables
    if (authority := bench.folder / "ca.pem").exists():
        variables["SSL_CERT_FILE"] = str(authority)
    with (bench.folder / f"{name}.log").open("wb") as log:
        process = spawn(list(map(str, command)), env=variables, stdout=log, stderr=log, cwd=bench.folder)
    try:
        yield process
    finally:
        if process.returncode is None:
            stop_process(process, 0)


def crawl(name, bench, seeds, *flags):
    """To its end."""
    # A process's CPU time includes only the children that it waited for. The others become ours, and are added.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    children_before = set(psutil.Process().children())
    broker_before, started = cpu_of(bench.broker.pid), time.monotonic()
    with running(name, bench, seeds, *flags) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    seconds, broker_cpu = time.monotonic() - started, cpu_of(bench.broker.pid) - broker_before
    cpu = usage.ru_utime + usage.ru_stime + _end_orphans(children_before)
    if process.returncode:
        sys.exit(f"{name} failed:\n{(bench.folder / f'{name}.log').read_text()[-3000:]}")
    with (bench.folder / "pages.jsonl").open("rb") as file:
        found = map(msgspec.json.Decoder(_Page).decode, file)
        pages = sorted(page.url for page in found if page.status == 200 and page.url.endswith(".html"))
    return Run(pages, seconds, cpu, broker_cpu * (name in OURS), usage.ru_maxrss * 1024)


def _end_orphans(children_before):
    """Ends the processes that a crawler left behind, and returns their CPU seconds."""
    cpu = 0
    while orphans := set(psutil.Process().children()) - children_before:
        for orphan in orphans:
            orphan.kill()
            _, _, usage = os.wait4(orphan.pid, 0)
            cpu += usage.ru_utime + usage.ru_stime
    return cpu
