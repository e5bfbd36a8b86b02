"""The user's cache folder, whose entries are either complete or absent."""

import fcntl
import json
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from crawlstream.schemas.errors import CrawlstreamError

_CONTENTS = "contents.json"


def cache_folder() -> Path:
    """CRAWLSTREAM_CACHE, else `crawlstream` in the XDG cache folder."""
    if chosen := os.environ.get("CRAWLSTREAM_CACHE"):
        return Path(chosen).expanduser().absolute()
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".cache") / "crawlstream"


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """The cache entry `name`: a folder that `fill` fills when it is missing or damaged, in one process at a time."""
    folder = cache_folder() / name
    if _is_complete(folder):
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (folder.parent / f"{name}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                print(f"Waiting for another crawlstream process to prepare {folder}", file=sys.stderr, flush=True)
                fcntl.flock(lock, fcntl.LOCK_EX)
            if not _is_complete(folder):
                # Filled in place, not renamed into place, because conda packages record their own path.
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                (folder / _CONTENTS).write_text(json.dumps(_contents(folder)))
    except OSError as error:
        raise CrawlstreamError(
            f"Cannot write to the cache folder {folder.parent}: {error.strerror}. Set CRAWLSTREAM_CACHE to another."
        ) from error
    return folder


def _contents(folder: Path) -> dict[str, int | None]:
    # The top level only: enough to notice a jar that a disk cleaner took, and quick for a whole JDK.
    return {entry.name: entry.stat().st_size if entry.is_file() else None for entry in folder.iterdir()}


def _is_complete(folder: Path) -> bool:
    try:
        recorded: dict[str, int | None] = json.loads((folder / _CONTENTS).read_bytes())
        return recorded.items() <= _contents(folder).items()
    except (OSError, ValueError):
        return False
