# Written by `python -m crawlstream.schemas.generate` from options.py. Do not edit it.
"""A job's options for single domains, as the jobs topic stores them. `domain_tables.py` reads them from users."""

import msgspec

from crawlstream.schemas.login import Login
from crawlstream.schemas.proxies import Proxy


class DomainOptions(msgspec.Struct, frozen=True, omit_defaults=True):
    """One `[domains."example.com"]` table. None leaves the job's value, and an empty value takes it away."""

    name: str
    delay: float | None = None
    concurrency: int | None = None
    weight: float = 1.0
    headers: tuple[tuple[str, str], ...] | None = None
    user_agents: tuple[str, ...] | None = None
    cookies: tuple[tuple[str, str], ...] | None = None
    cookies_from: str | None = None
    login: Login | None = None
    basic_auth: str | None = None
    bearer_auth: str | None = None
    crawler_id: str | None = None
    http2: bool | None = None
    proxies: tuple[Proxy, ...] | None = None
    proxy_region: str | None = None
    tls_profile: str | None = None
    render: str | None = None
    render_wait: str | None = None
    render_scroll: bool | None = None
    render_click: str | None = None
    content: str | None = None
    drop: str | None = None

    def __repr__(self) -> str:
        """A job's derived name is a hash of this, so it must not change when a field is added."""
        always = ("name", "delay", "concurrency", "weight")
        shown = [name for name in self.__struct_fields__ if name in always or getattr(self, name) is not None]
        return f"DomainOptions({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


# The options that say how a site is asked. The table of any host may hold them.
ACCESS_FIELDS = (
    "headers",
    "user_agents",
    "cookies",
    "cookies_from",
    "login",
    "basic_auth",
    "bearer_auth",
    "crawler_id",
    "http2",
    "proxies",
    "proxy_region",
    "tls_profile",
    "render",
    "render_wait",
    "render_scroll",
    "render_click",
)
