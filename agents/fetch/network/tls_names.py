"""Checks a certificate's names against a host name that has an underscore.

OpenSSL lets no wildcard match such a name, where browsers do. Every other name is checked by OpenSSL.
"""

import re
from collections.abc import Mapping
from typing import Any

_LABEL = re.compile(r"[a-z0-9_-]+")


def needs_own_check(hostname: str) -> bool:
    return "_" in hostname


def certifies(certificate: Mapping[str, Any], hostname: str) -> bool:
    """Whether a certificate, as `getpeercert` gives it, is for `hostname`.

    A wildcard is the whole first label, stands for exactly one label, and has at least two after it.
    """
    hostname = hostname.removesuffix(".").lower()
    names = [value for kind, value in certificate.get("subjectAltName", ()) if kind == "DNS"]
    accepted = [hostname]
    label, _, parent = hostname.partition(".")
    if not names:
        names = [value for part in certificate.get("subject", ()) for kind, value in part if kind == "commonName"]
    elif _LABEL.fullmatch(label) and "." in parent:
        accepted.append(f"*.{parent}")
    return any(name.isascii() and name.lower() in accepted for name in names)
