"""Where rolling files lie. Unfinished ones are in a hidden folder beside them, under names with no format's ending."""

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
_CHARTER, _BEGUN, _PART = "export.json", "begun", ".part"


class Charter(msgspec.Struct):
    """What the first follower of a folder fixed for all."""

    id: str
    options: dict[str, str | None]  # by flag
    generation: int  # of the job; earlier crawls of the same name are left out


class Folder:
    """A file is known by a token, which no other file has."""

    def __init__(self, target: str, options: Mapping[str, str | None], generation: int) -> None:
        self._target = path = Path(target)
        cut = len(path.name) - len(ending_of(target))
        self._stem, self._ending = path.name[:cut], path.name[cut:]
        self.hidden = path.with_name(f".{path.name}.follow")
        if not (self.hidden / _CHARTER).exists():
            self._found(Charter(secrets.token_hex(6), dict(options), generation))
        try:
            self.charter = msgspec.json.decode((self.hidden / _CHARTER).read_bytes(), type=Charter)
        except (FileNotFoundError, msgspec.DecodeError):
            raise InputError(f"{self.hidden / _CHARTER} is missing or damaged. {self.advice}") from None
        for flag, value in options.items():
            if (before := self.charter.options.get(flag)) != value:
                began = f"no {flag}" if before is None else f"{flag} {before}"
                raise InputError(f"The export to {target} began with {began}. Give the same, or another -o")

    @property
    def advice(self) -> str:
        return f"To export everything again, remove {self.hidden}"

    @property
    def begun(self) -> bool:
        """Whether Kafka has ever taken a commit of this export."""
        return (self.hidden / _BEGUN).exists()

    def note_begun(self) -> None:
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
        """Any follower may try, at any time after the commit. Only one rename can succeed."""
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

    def _found(self, charter: Charter) -> None:
        """Of two followers that start together, one wins: a rename does not replace a folder that holds anything."""
        draft = self.hidden.with_name(f".{charter.id}.draft")
        draft.mkdir()
        try:
            (draft / _CHARTER).write_bytes(msgspec.json.encode(charter))
            _sync(draft / _CHARTER)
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
