"""First-run downloads, by package name: jars from Maven Central and programs from conda-forge.

jgo and rattler are slow to import, so only a download imports them.
"""

import asyncio
import contextlib
import shutil
import sys
import time
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from crawlstream.schemas.errors import CrawlstreamError

_AT_RUN_TIME = (None, "compile", "runtime")


def download_jars(what: str, coordinates: Sequence[str], target: Path) -> None:
    """Put the jars of these Maven coordinates, and of all that they need at run time, in `target`."""
    from jgo.maven import MavenContext, PythonResolver
    from jgo.parse import Coordinate

    # Not ~/.m2: jgo writes files in place, and would trust one that an interruption had cut short.
    repository = target / "repository"
    with _download(what, "Maven Central") as progress:
        resolver = PythonResolver(progress_callback=lambda _name, _size: contextlib.nullcontext(progress.add))
        maven = MavenContext(resolver=resolver, repo_cache=repository, timeout=30)
        wanted = [maven.create_dependency(Coordinate.parse(coordinate)) for coordinate in coordinates]
        direct, indirect = resolver.resolve(wanted)
        needed = [dependency.artifact for dependency in direct + indirect if dependency.scope in _AT_RUN_TIME]
        for artifact in needed:
            jar = artifact.resolve()
            with zipfile.ZipFile(jar) as archive:  # jgo only logs a checksum that does not match
                if archive.testzip() is not None:
                    raise ValueError(f"{jar.name} arrived damaged")
            jar.rename(target / jar.name)
    shutil.rmtree(repository)


def download_program(what: str, spec: str, target: Path) -> None:
    """Install a conda-forge package, with its dependencies, in `target`."""
    import rattler
    from rattler.install import InstallerReporter

    packages = target / "downloads"

    async def install(progress: _Progress) -> None:
        received: dict[int, int] = {}

        class Reporter(InstallerReporter):
            def on_populate_cache_start(self, operation: int, package_name: str) -> int:
                return operation

            def on_download_start(self, cache_entry: int) -> int:
                return cache_entry

            def on_download_progress(self, download_idx: int, so_far: int, total: int | None) -> None:
                progress.add(so_far - received.get(download_idx, 0))
                received[download_idx] = so_far

        records = await rattler.solve(
            ["conda-forge"],
            [spec],
            gateway=rattler.Gateway(cache_dir=packages / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, target, cache_dir=packages, execute_link_scripts=False, reporter=Reporter())

    with _download(what, "conda-forge") as progress:
        asyncio.run(install(progress))
    shutil.rmtree(packages)


class _Progress:
    """Megabytes so far on standard error: one line that is redrawn on a terminal, a line now and then elsewhere."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._bytes = 0
        self._terminal = sys.stderr.isatty()
        self._shown_at = time.monotonic()

    def add(self, count: int) -> None:
        self._bytes += count
        if time.monotonic() - self._shown_at >= (0.1 if self._terminal else 5):
            self._shown_at = time.monotonic()
            self.show("", end="\r" if self._terminal else "\n")

    def show(self, note: str, end: str = "\n") -> None:
        print(f"  {self._what}: {self._bytes / 1e6:.0f} MB{note}", end=end, file=sys.stderr, flush=True)


@contextlib.contextmanager
def _download(what: str, registry: str) -> Iterator[_Progress]:
    print(f"Downloading {what} from {registry}. This happens once.", file=sys.stderr, flush=True)
    progress = _Progress(what)
    try:
        yield progress
    except Exception as error:  # neither library has one base class for its failures
        raise CrawlstreamError(
            f"Could not download {what} from {registry}: {_root_cause(error)}. The first run needs the network "
            "(HTTPS_PROXY is honoured); or give --brokers to use a Kafka cluster that you have."
        ) from error
    progress.show(", done")


def _root_cause(error: BaseException) -> str:
    while (cause := error.__cause__ or error.__context__) is not None:
        error = cause
    lines = str(error).strip().splitlines()
    return lines[-1].strip().rstrip(".") if lines else type(error).__name__
