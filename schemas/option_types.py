# Written by `python -m crawlstream.schemas.generate` from options.py. Do not edit it.
"""A job's options as Python arguments, for the type checkers of the clients' users."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Literal, TypedDict

from crawlstream.schemas.login import LoginSpec
from crawlstream.schemas.rules import FieldSpec, RuleSpec

Time = float | str | timedelta  # seconds, or text such as "250ms"
Texts = str | Sequence[str]


class _Access(TypedDict, total=False):
    """How sites are asked. A secret is given as "secret:NAME"."""

    headers: Mapping[str, str]
    user_agents: Texts
    cookies: Mapping[str, str]
    cookies_from: str | None
    login: LoginSpec | None
    basic_auth: str | None
    bearer_auth: str | None
    crawler_id: str | None
    http2: bool
    proxies: Texts | Mapping[str, Texts]
    proxy_region: str | None
    tls_profile: str | None
    render: Literal["never", "auto", "always"]
    render_wait: str | None
    render_scroll: bool
    render_click: str | None
    content: str | None
    drop: str | None


class DomainOptions(_Access, total=False):
    """What the option `domains` sets for one domain."""

    delay: float | str
    concurrency: int
    weight: float


class LiveOptions(_Access, total=False):
    """The job options that `update` can change. None takes a limit away."""

    max_depth: int | None
    max_pages_per_domain: int | None
    purpose: Literal["search", "ai-input", "ai-train"] | None
    delay: Time
    concurrency: int
    timeout: Time
    retries: int
    patience: Time
    max_body: int | str
    content_types: Texts
    user_agent: str
    sitemaps: bool
    verify_tls: bool
    keep: Texts
    ip_delay: Time | None
    max_rate: float | None
    adaptive: bool
    weights: Mapping[str, int]
    domains: Mapping[str, DomainOptions]
    revisit: Time | None
    revisit_max: Time | None
    revisit_only: Literal["sources"] | None
    newer_than: Time | None
    forget_after: Time | None
    expire_after: Time | None
    duplicates: Literal["auto", "near", "exact", "off"]
    follow_duplicates: bool
    traps: bool
    chunk_size: int
    track: bool
    track_only: Literal["fields"] | None
    extract: Texts | Mapping[str, FieldSpec]
    rules: Sequence[RuleSpec]
    follow_links: bool
    ignore_nofollow: bool
    skip_noindex: bool
    follow_actions: bool
    render_timeout: Time


class Options(LiveOptions, total=False):
    """Every job option."""

    scope: Literal["host", "domain", "prefix", "any"]
    include: Texts
    exclude: Texts
    ignore_params: Texts
    max_pages: int | None
