"""`block`, `unblock` and `blocks`. A block holds for a domain and its subdomains, in every job."""

import contextlib
import re
from ipaddress import IPv6Address

from crawlstream.jobs.session import Session
from crawlstream.schemas.control import Block
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.urls import domain_name, without_password


def read_domain(text: str) -> str:
    """From a name, an address or a URL."""
    if re.fullmatch(r"\s*([0-9.]+|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*)/[0-9]{1,3}\s*", text):
        raise InputError(f"{text.strip()} is a network. Give one domain or address")
    with contextlib.suppress(ValueError):
        text = f"[{IPv6Address(text.strip())}]"
    try:
        return domain_name(text)
    except ValueError:
        shown = without_password(text)[:200]
        raise InputError(f"Give a domain such as example.com, an IP address or a URL, not {shown!r}") from None


def block(session: Session, domain: str) -> bool:
    """Like `unblock`, it takes what `read_domain` gives, and returns whether that changed anything."""
    session.catalog.sync()
    if changed := domain not in session.catalog.blocks:
        session.catalog.block(domain)
    return changed


def unblock(session: Session, domain: str) -> bool:
    session.catalog.sync()
    if changed := domain in session.catalog.blocks:
        session.catalog.block(domain, lifted=True)
    return changed


def read_blocks(session: Session) -> list[Block]:
    session.catalog.sync()
    return sorted(session.catalog.blocks.values(), key=lambda each: each.domain)


def blocked_parent(session: Session, domain: str) -> str | None:
    """The widest block on a domain above this one."""
    return min((name for name in list(session.catalog.blocks) if domain.endswith("." + name)), key=len, default=None)
