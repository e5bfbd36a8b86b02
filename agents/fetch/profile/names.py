"""The profiles that this installation has. Importing it does not load curl_cffi."""

from functools import cache
from typing import get_args

from crawlstream.schemas.errors import InputError


def check_profile(name: str) -> None:
    """Raises InputError if the extra is missing or the name is unknown."""
    curl_target(name)


def curl_target(name: str) -> str:
    """Returns libcurl's name for the profile. A browser's bare name stands for its newest version."""
    targets = _targets()
    if targets is None:
        raise InputError("--tls-profile needs curl_cffi. In crawlstream's folder, run: pip install '.[tls]'")
    if name not in targets:
        browsers = ", ".join(known for known in targets if not any(map(str.isdigit, known)))
        raise InputError(
            f"--tls-profile {name[:64]!r} is unknown. Use {browsers}, or a version such as {targets['chrome']}"
        )
    return targets[name]


@cache
def _targets() -> dict[str, str] | None:
    try:
        from curl_cffi.requests.impersonate import REAL_TARGET_MAP, BrowserTypeLiteral
    except ImportError:
        return None
    return {name: REAL_TARGET_MAP.get(name, name) for name in get_args(BrowserTypeLiteral)}
