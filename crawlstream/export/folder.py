"""The output folder of `export --follow`.

Unfinished files lie in a hidden folder within it, under names with no format's ending, so that no reader picks them up.
"""

import contextlib
import os
import re
import secrets
import time
from collections.abc import Mapping

import msgspec

from crawlstream.export.formats import ending_of
from crawlstream.export.storage import LocalStorage, Storage, is_s3
from crawlstream.jobs.files import Format, RecordFile
from crawlstream.schemas.errors import CrawlstreamError, InputError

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
        self._storage = _storage_of(target)
        self._folder, name = os.path.split(target)
        cut = len(name) - len(ending_of(target))
        self._stem = name[:cut]
        self._ending = name[cut:]
        self._marked_begun = False
        self.hidden = os.path.join(self._folder, f".{name}.follow")
        if not self._storage.exists(self._in_hidden(_MANIFEST)):
            manifest = Manifest(secrets.token_hex(6), dict(options), generation)
            self._storage.create_folder(self.hidden, _MANIFEST, msgspec.json.encode(manifest))
        self.manifest = self._read_manifest()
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
        return self._storage.exists(self._in_hidden(_BEGUN))

    def mark_begun(self) -> None:
        if not self._marked_begun:
            self._storage.touch(self._in_hidden(_BEGUN))
            self._marked_begun = True

    def check_manifest(self) -> None:
        """Raises if another export has taken the folder. In S3, followers that start together can each begin one."""
        if self._read_manifest().id != self.manifest.id:
            raise CrawlstreamError(f"Another follower has begun {self.hidden} anew. Start this one again to join it")

    def new_token(self) -> str:
        return f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(6)}"

    def finished(self, token: str) -> str:
        return os.path.join(self._folder, f"{self._stem}-{token}{self._ending}")

    def parts(self) -> list[str]:
        """The tokens of the unfinished files."""
        return [name.removesuffix(_PART) for name in self._storage.names_in(self.hidden) if name.endswith(_PART)]

    def open_part(self, token: str, form: Format) -> RecordFile:
        return self._storage.open(self._part(token), form)

    def has_part(self, token: str) -> bool:
        return self._storage.exists(self._part(token))

    def remove_part(self, token: str) -> None:
        self._storage.remove(self._part(token))

    def publish(self, token: str) -> bool:
        """Gives a committed file its final name. Any follower may try, and the one that succeeds gets True."""
        renamed = False
        if _TOKEN.fullmatch(token):
            with contextlib.suppress(FileNotFoundError):
                self._storage.rename(self._part(token), self.finished(token))
                renamed = True
        self.sync()
        return renamed

    def sync(self) -> None:
        for folder in self._folder, self.hidden:
            self._storage.sync(folder)

    def _part(self, token: str) -> str:
        return self._in_hidden(token + _PART)

    def _in_hidden(self, name: str) -> str:
        return os.path.join(self.hidden, name)

    def _read_manifest(self) -> Manifest:
        path = self._in_hidden(_MANIFEST)
        try:
            return msgspec.json.decode(self._storage.read(path), type=Manifest)
        except (FileNotFoundError, msgspec.DecodeError):
            raise InputError(f"{path} is missing or damaged. {self.advice}") from None


def _storage_of(target: str) -> Storage:
    if is_s3(target):
        from crawlstream.export.s3 import S3Storage

        return S3Storage(target)
    return LocalStorage()
