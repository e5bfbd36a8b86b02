"""The user's cache folder, which holds Kafka, Java and other things that are downloaded or prepared once.

Each entry is a folder. It counts as complete only when it has a list of its contents, which is written last.
"""

import fcntl
import json
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from crawlstream.schemas.errors import CrawlstreamError

_CONTENTS_FILE = "contents.json"


def cache_folder() -> Path:
    """CRAWLSTREAM_CACHE, else `crawlstream` in the XDG cache folder."""
    if chosen := os.environ.get("CRAWLSTREAM_CACHE"):
        return Path(chosen).expanduser().absolute()
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".cache") / "crawlstream"


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Return the folder of the cache entry `name`.

    If the entry is missing or damaged, `fill` is first called with an empty folder. Other processes wait meanwhile.
    """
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
                (folder / _CONTENTS_FILE).write_text(json.dumps(_contents(folder)))
    except OSError as error:
        raise CrawlstreamError(
            f"Cannot write to the cache folder {folder.parent}: {error.strerror}. Set CRAWLSTREAM_CACHE to another."
        ) from error
    return folder


def _contents(folder: Path) -> dict[str, int | None]:
    """The size of each file in the folder, and None for each subfolder.

    The top level is enough to notice a jar that a disk cleaner took, and is quick to read even for a whole JDK.
    """
    return {entry.name: entry.stat().st_size if entry.is_file() else None for entry in folder.iterdir()}


def _is_complete(folder: Path) -> bool:
    try:
        recorded: dict[str, int | None] = json.loads((folder / _CONTENTS_FILE).read_bytes())
        return recorded.items() <= _contents(folder).items()
    except (OSError, ValueError):
        return False
