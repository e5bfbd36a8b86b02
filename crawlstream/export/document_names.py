"""Names the Markdown file of a URL: `host/path.md`, with a hash of the URL wherever that alone could be ambiguous."""

import hashlib
import re
import unicodedata
from pathlib import PurePosixPath
from urllib.parse import unquote

_ENDING = ".md"
_INDEX = "index"
_MAX_NAME_BYTES = 100
_MAX_PATH_BYTES = 400  # of the folders; macOS allows 1,024 for the whole path
_SHORT_HASH_CHARS = 10
_URL_PARTS = re.compile(r"(?s)[a-z]+://(?:[^/?#]*@)?([^/?#]*)/?([^?#]*)(.*)")
_PLAIN = re.compile(r"[a-z0-9._-]+")
_DEVICE = re.compile(r"(?i)(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)")  # Windows reserves these, with any ending


def file_names(url: str) -> list[PurePosixPath]:
    """The relative paths that a URL's file may have. The first is the usual one, and the others are for a taken name.

    Only URLs that differ in nothing but their scheme or host's spelling have the same first path, on any file system.
    """
    match = _URL_PARTS.match(url)
    authority, path, query = match.groups() if match else ("", url, "")
    *segments, last = path.split("/")
    host = _folder_name(authority.replace(":", "_"))
    folders = _within_limit([_folder_name(unquote(segment)) for segment in segments])
    stem = _safe_name(unquote(last or _INDEX) + unquote(query).replace("?", "_"))
    digest = hashlib.sha256(url.encode()).hexdigest()[:32]
    hashed = PurePosixPath(host, *folders, f"{stem}~{digest[:_SHORT_HASH_CHARS]}{_ENDING}")
    last_resort = PurePosixPath(f"{host}~{digest}{_ENDING}")

    is_exact = not query and last != _INDEX and folders == segments and stem == (last or _INDEX)
    if is_exact and all(map(_PLAIN.fullmatch, [*folders, stem])):
        return [PurePosixPath(host, *folders, stem + _ENDING), hashed, last_resort]
    return [hashed, last_resort]


def _folder_name(text: str) -> str:
    """No folder ends as a file does, so the two never have one name."""
    name = _safe_name(text)
    return name + "_" if name.lower().endswith(_ENDING) else name


def _safe_name(text: str) -> str:
    """A name that is not hidden, is not taken for a flag, and means nothing to a shell, a terminal or a system."""
    text = unicodedata.normalize("NFKC", text[:_MAX_NAME_BYTES])
    name = "".join(char if char in "._-" or unicodedata.category(char)[0] in "LMN" else "-" for char in text)
    name = name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore").strip(".-")
    return "_" + name if not name or _DEVICE.match(name) else name


def _within_limit(folders: list[str]) -> list[str]:
    size = 0
    for count, folder in enumerate(folders):
        size += len(folder.encode()) + 1
        if size > _MAX_PATH_BYTES:
            return folders[:count]
    return folders
