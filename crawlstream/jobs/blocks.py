"""The operations `block`, `unblock` and `blocks`. A block applies to a domain and its subdomains, in every job."""

import contextlib
import re
from ipaddress import IPv6Address

from crawlstream.jobs.session import Session
from crawlstream.schemas.control import Block
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.urls import domain_name, without_password

_CIDR = re.compile(r"\s*([0-9.]+|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*)/[0-9]{1,3}\s*")


def read_domain(text: str) -> str:
    """Returns the normalized domain of a host name, an IP address or a URL that the user typed."""
    if _CIDR.fullmatch(text):
        raise InputError(f"{text.strip()} is a network. Give one domain or address")
    with contextlib.suppress(ValueError):
        text = f"[{IPv6Address(text.strip())}]"
    try:
        return domain_name(text)
    except ValueError:
        shown = without_password(text)[:200]
        raise InputError(f"Give a domain such as example.com, an IP address or a URL, not {shown!r}") from None


def block(session: Session, domain: str) -> bool:
    """Blocks a domain, as `read_domain` returns it. Returns False if it was blocked already."""
    session.catalog.sync()
    if domain in session.catalog.blocks:
        return False
    session.catalog.block(domain)
    return True


def unblock(session: Session, domain: str) -> bool:
    """Lifts the block on exactly this domain. Returns False if there was none."""
    session.catalog.sync()
    if domain not in session.catalog.blocks:
        return False
    session.catalog.block(domain, lifted=True)
    return True


def read_blocks(session: Session) -> list[Block]:
    session.catalog.sync()
    return sorted(session.catalog.blocks.values(), key=lambda entry: entry.domain)


def blocked_parent(session: Session, domain: str) -> str | None:
    """Returns the shortest blocked domain of which this one is a subdomain, if there is any."""
    parents = [name for name in list(session.catalog.blocks) if domain.endswith("." + name)]
    return min(parents, key=len, default=None)
