"""The seeds of one command: its arguments, then its file."""

import contextlib
import hashlib
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

from crawlstream.schemas.errors import InputError
from crawlstream.schemas.records import Seed
from crawlstream.schemas.urls import hostname_of, seed_url, without_password
from crawlstream.seedfiles import read_seeds

_PROBLEMS_SHOWN = 20
_LOCALHOST = (ip_address("127.0.0.1"), ip_address("::1"))
MOST_ADDRESSES = 100_000


@dataclass
class SeedSummary:
    """What one pass over the seeds found."""

    count: int = 0
    valid: int = 0
    first: str | None = None
    fingerprint: str = ""
    jobs: set[str] = field(default_factory=set)  # up to two of those that the seeds name
    addresses: set[IPv4Address | IPv6Address] = field(default_factory=set)  # of seeds typed as an IP or localhost


class SeedInput:
    """It can be read more than once."""

    def __init__(self, urls: Sequence[str], file: Path | None, label: str = "") -> None:
        self._urls = urls
        self._file = file
        self._label = label

    def read(self, on_problem: Callable[[int, str], None] = lambda line, cause: None) -> Iterator[Seed]:
        yield from map(Seed, self._urls)
        if self._file is not None:
            try:
                yield from read_seeds(self._file, on_problem)
            except InputError as error:
                raise InputError(str(error).replace(str(self._file), self._label)) from None

    def scan(self, report: Callable[[str], None]) -> SeedSummary:
        """Reports each bad seed. Raises if there are seeds but none is good."""
        summary, digest, problems = SeedSummary(), hashlib.blake2b(digest_size=16), list[str]()

        def on_problem(line: int, cause: str) -> None:
            if len(problems) < _PROBLEMS_SHOWN:
                problems.append(f"{self._label}, line {line}: {cause}")

        for seed in self.read(on_problem):
            summary.count += 1
            if seed.job and len(summary.jobs) < 2:
                summary.jobs.add(seed.job)
            extras = (seed.priority, seed.meta, seed.refetch)
            digest.update(f"{seed.url}\n{extras if any(extras) else ''}\n".encode(errors="replace"))
            try:
                url = seed_url(seed.url)
            except ValueError as error:
                if summary.count <= len(self._urls):
                    problems.append(f"The seed {without_password(seed.url)[:200]!r} is not valid: {error}")
                continue
            summary.valid += 1
            summary.first = summary.first or url
            if len(summary.addresses) < MOST_ADDRESSES:
                summary.addresses.update(typed_addresses(hostname_of(url)))
        summary.fingerprint = digest.hexdigest()

        if not summary.valid and summary.count == 1 and problems:
            raise InputError(problems[0])
        for problem in problems:
            report(problem)
        if (unshown := summary.count - summary.valid - len(problems)) > 0:
            report(f"{unshown:,} more seeds are not valid")
        if not summary.valid and (self._urls or self._file):
            raise InputError("None of the seeds is a valid URL" if summary.count else f"{self._label} holds no seeds")
        return summary


@contextlib.contextmanager
def seed_input(urls: Sequence[str], file: str | None) -> Iterator[SeedInput]:
    """`file` may be `-` or a pipe, which is then kept in a temporary file."""
    path = Path(file).expanduser() if file else None
    if path is None or (file != "-" and not (path.is_fifo() or path.is_char_device())):
        yield SeedInput(urls, path, str(path))
        return
    with tempfile.NamedTemporaryFile(prefix="crawlstream-seeds-") as copy:
        with contextlib.nullcontext(sys.stdin.buffer) if file == "-" else path.open("rb") as source:
            shutil.copyfileobj(source, copy)
        copy.flush()
        yield SeedInput(urls, Path(copy.name), "standard input" if file == "-" else str(path))


def typed_addresses(hostname: str) -> Sequence[IPv4Address | IPv6Address]:
    if hostname.rstrip(".") == "localhost":
        return _LOCALHOST
    if hostname[-1] in "0123456789]":
        with contextlib.suppress(ValueError):
            return [ip_address(hostname.strip("[]"))]
    return ()
