"""Finds the certificates that the operator trusts."""

import contextlib
import os
import re
import ssl
from pathlib import Path

import certifi

from crawlstream.schemas.http import FetchError

_HASHED_NAME = re.compile(r"[0-9a-f]{8}\.[0-9]+")
_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")


def ca_locations() -> tuple[str | None, str | None]:
    """The file and the folders of trusted certificates: the environment's, else the system's, else certifi's."""
    file = os.environ.get("SSL_CERT_FILE") or None
    folders = os.environ.get("SSL_CERT_DIR") or None
    if file is None and folders is None:
        file = ssl.get_default_verify_paths().cafile or certifi.where()
    return file, folders


def load_authorities(context: ssl.SSLContext) -> None:
    """Makes `context` trust them. Raises FetchError."""
    file, folders = ca_locations()
    try:
        context.load_verify_locations(file, folders)
    except OSError as error:
        raise FetchError("tls_error", f"cannot load certificates from {file} (SSL_CERT_FILE)", False) from error
    if folders is None:
        return
    if file is None and not any(map(os.path.isdir, folders.split(os.pathsep))):
        raise FetchError("tls_error", f"cannot load certificates from {folders} (SSL_CERT_DIR)", False)
    for certificate in unhashed_certificates(folders):
        with contextlib.suppress(ssl.SSLError):  # one damaged file must not cost the others
            context.load_verify_locations(cadata=certificate.decode())


def unhashed_certificates(folders: str) -> list[bytes]:
    """The PEM certificates in `folders` that OpenSSL overlooks, as it opens only files that `openssl rehash` named."""
    hashed: set[bytes] = set()
    others: set[bytes] = set()
    for folder in filter(None, folders.split(os.pathsep)):
        for path in Path(folder).glob("*"):
            found = hashed if _HASHED_NAME.fullmatch(path.name) else others
            with contextlib.suppress(OSError):
                if path.is_file():
                    found.update(_PEM.findall(path.read_bytes()))
    return sorted(others - hashed)
