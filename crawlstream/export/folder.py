"""The output folder of `export --follow`.

Unfinished files lie in a hidden folder within it, under names with no format's ending, so that no reader picks them up.
"""

import contextlib
import os
import re
import secrets
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

import msgspec

from crawlstream.export.formats import ending_of
from crawlstream.schemas.errors import InputError

_TOKEN = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{12}")
_MANIFEST = "export.json"
_BEGUN = "begun"
_PART = ".part"


class Manifest(msgspec.Struct):
    """What a folder's export is of. Its first follower writes this, and later ones must have the same options."""

    id: str
    options: dict[str, str | None]  # by flag
    generation: int  # of the job; earlier crawls of the same name are left out


class OutputFolder:
    """Names, publishes and lists the rolling files of one -o target. Each file is known by a unique token.

    Making one writes the manifest if there is none, and otherwise checks `options` against it.
    """

    def __init__(self, target: str, options: Mapping[str, str | None], generation: int) -> None:
        path = Path(target)
        self._target = path
        cut = len(path.name) - len(ending_of(target))
        self._stem = path.name[:cut]
        self._ending = path.name[cut:]
        self.hidden = path.with_name(f".{path.name}.follow")
        if not (self.hidden / _MANIFEST).exists():
            self._create(Manifest(secrets.token_hex(6), dict(options), generation))
        try:
            self.manifest = msgspec.json.decode((self.hidden / _MANIFEST).read_bytes(), type=Manifest)
        except (FileNotFoundError, msgspec.DecodeError):
            raise InputError(f"{self.hidden / _MANIFEST} is missing or damaged. {self.advice}") from None
        for flag, value in options.items():
            before = self.manifest.options.get(flag)
            if before != value:
                began = f"no {flag}" if before is None else f"{flag} {before}"
                raise InputError(f"The export to {target} began with {began}. Give the same, or another -o")

    @property
    def advice(self) -> str:
        return f"To export everything again, remove {self.hidden}"

    @property
    def begun(self) -> bool:
        """Whether Kafka has ever taken a commit of this export."""
        return (self.hidden / _BEGUN).exists()

    def mark_begun(self) -> None:
        (self.hidden / _BEGUN).touch()

    def new_token(self) -> str:
        return f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(6)}"

    def part(self, token: str) -> Path:
        return self.hidden / (token + _PART)

    def finished(self, token: str) -> Path:
        return self._target.with_name(f"{self._stem}-{token}{self._ending}")

    def parts(self) -> list[Path]:
        return list(self.hidden.glob("*" + _PART))

    def publish(self, token: str) -> bool:
        """Gives a committed file its final name. Any follower may try, and the one that succeeds gets True."""
        renamed = False
        if _TOKEN.fullmatch(token):
            with contextlib.suppress(FileNotFoundError):
                self.part(token).rename(self.finished(token))
                renamed = True
        self.sync()
        return renamed

    def sync(self) -> None:
        for folder in self._target.parent, self.hidden:
            _sync(folder)

    def _create(self, manifest: Manifest) -> None:
        """Of two followers that start together, one wins: a rename does not replace a folder that holds anything."""
        draft = self.hidden.with_name(f".{manifest.id}.draft")
        draft.mkdir()
        try:
            (draft / _MANIFEST).write_bytes(msgspec.json.encode(manifest))
            _sync(draft / _MANIFEST)
            _sync(draft)
            draft.rename(self.hidden)
        except OSError:
            shutil.rmtree(draft)
            if not self.hidden.is_dir():
                raise


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
