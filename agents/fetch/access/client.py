"""Makes a request as its job's options say, and keeps secrets out of what comes back."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

from crawlstream.agents.fetch.access.redact import scrub, scrubbed
from crawlstream.agents.fetch.access.secrets import SecretStore
from crawlstream.agents.fetch.access.site_options import Credentials, Style
from crawlstream.agents.fetch.fetcher import Fetcher, FetchOptions, Gate
from crawlstream.agents.jobs.job import Job
from crawlstream.schemas import http
from crawlstream.schemas.access import CRAWLER_ID, split_secret
from crawlstream.schemas.http import FetchError, Response
from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.messages import ROBOTS
from crawlstream.schemas.proxies import ProxyAddress
from crawlstream.schemas.secrets import PREFIX, SecretError
from crawlstream.schemas.urls import host_of, hostname_of, origin_of, seed_url

_NO_CREDENTIALS = Credentials()
_DEFAULT_AGENT = re.compile(r"crawlstream/\S+")  # of any release


@dataclass(slots=True, repr=False)
class Request:
    url: str
    kind: int
    options: FetchOptions
    headers: dict[str, str] = field(default_factory=dict)  # values are Latin-1, as on the wire
    cookies: dict[str, str] = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list)
    secret_cookies: list[str] = field(default_factory=list)

    @property
    def plain_cookies(self) -> str:
        return "; ".join(f"{name}={text}" for name, text in self.cookies.items() if name not in self.secret_cookies)


class Sender:
    def __init__(self, fetcher: Fetcher, vault: SecretStore, partitioner: Partitioner) -> None:
        self._fetcher = fetcher
        self._vault = vault
        self._partitioner = partitioner

    def style(self, job: Job, url: str) -> Style | None:
        return job.styles.of(hostname_of(url), self.domain_of(url)) if job.styles else None

    def robots_tokens(self, job: Job, url: str) -> str:
        return style.tokens if (style := self.style(job, url)) else job.token

    def domain_of(self, url: str) -> str:
        return self._partitioner.of(origin_of(url))[0]

    def prepare(self, job: Job, url: str, kind: int, seed: str, page: str | None = None) -> Request:
        """`page` is the one whose script asks. It gets no credentials of another domain. Raises FetchError."""
        request = Request(url, kind, job.fetch_options[kind])
        if (style := self.style(job, url)) is None:
            return request
        foreign = page is not None and self.domain_of(page) != self.domain_of(url)
        try:
            request.headers = {name: _on_wire(text) for name, text in style.headers}
            if style.crawler_id:
                request.headers = merge_headers(request.headers, {CRAWLER_ID: style.crawler_id})
            self._add(request, _NO_CREDENTIALS if foreign else self._credentials(job, style, url, seed))
            proxies = self._proxies(style)
        except SecretError as error:
            raise FetchError("setup_error", str(error), False) from None
        # A browser's handshake under our own name would be refused all the same.
        profiled = style.tls_profile and url.startswith("https:") and _DEFAULT_AGENT.fullmatch(job.options.user_agent)
        own = "" if profiled else job.options.user_agent
        request.options = replace(
            request.options,
            user_agent=style.user_agent_for(page or url) or own,
            http2=style.http2,
            proxies=proxies,
            tls_profile=style.tls_profile,
        )
        return request

    async def send(
        self,
        request: Request,
        gate: Gate,
        cookie: str | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        method: str = "GET",
        body: bytes = b"",
    ) -> Response:
        """As `Fetcher.fetch`. The job's own cookies and headers take the place of others by their names."""
        secrets = tuple(request.secrets)
        cookie = merge_cookies(cookie, "; ".join(f"{name}={text}" for name, text in request.cookies.items()))
        headers = merge_headers(headers or {}, request.headers)
        try:
            fetched = await self._fetcher.fetch(
                http.Request(request.url, method, with_cookie(cookie, headers), body), request.options, gate
            )
        except FetchError as error:
            if not secrets:
                raise
            if error.partial:
                scrub(error.partial, secrets, request.secret_cookies, robots=request.kind == ROBOTS)
            raise FetchError(error.reason, scrubbed(error.detail, secrets), error.retryable, error.partial) from None
        if secrets:
            scrub(fetched, secrets, request.secret_cookies, robots=request.kind == ROBOTS)
        return fetched

    def _credentials(self, job: Job, style: Style, url: str, seed: str) -> Credentials:
        if style.at_home == _NO_CREDENTIALS or (start := _start_of(seed)) is None:
            return style.abroad
        if url.startswith("http:") and start.startswith("https:"):
            return _NO_CREDENTIALS
        if self.domain_of(start) != self.domain_of(url):
            return style.abroad
        home = host_of(start).removeprefix("www.")
        return (
            style.at_home if job.options.scope == "domain" or f".{host_of(url)}".endswith(f".{home}") else style.abroad
        )

    def _add(self, request: Request, credentials: Credentials) -> None:
        headers = {name: self._filled(request, text) for name, text in credentials.headers}
        if credentials.basic_auth:
            request.secrets += (login := self._vault.login(credentials.basic_auth.removeprefix(PREFIX)))
            headers["Authorization"] = f"Basic {login[1]}"
        elif credentials.bearer_auth:
            request.secrets.append(token := self._vault.line(credentials.bearer_auth.removeprefix(PREFIX)))
            headers["Authorization"] = _on_wire(token if token.lower().startswith("bearer ") else f"Bearer {token}")
            request.secrets.append(token.rpartition(" ")[2])
        request.headers = merge_headers(request.headers, headers)
        for name, text in credentials.cookies:
            request.cookies[name] = self._filled(request, text)
            if split_secret(text)[1] is not None:
                request.secret_cookies.append(name)

    def _filled(self, request: Request, text: str) -> str:
        start, name = split_secret(text)
        if name is None:
            return _on_wire(text)
        secret = self._vault.line(name)
        request.secrets += secret, secret.rpartition(" ")[2]  # a server may repeat a token without its scheme
        return _on_wire(start + secret)

    def _proxies(self, style: Style) -> tuple[ProxyAddress, ...]:
        chosen = [proxy for proxy in style.proxies if style.proxy_region in (None, proxy.region)]
        if style.proxy_region and not chosen:
            raise FetchError("setup_error", f"the job has no proxy in the region {style.proxy_region}", False)
        return tuple(dict.fromkeys(address for proxy in chosen for address in self._vault.proxies(proxy)))


def with_cookie(cookie: str | None, headers: Mapping[str, str] | None) -> tuple[tuple[str, str], ...]:
    """A request's headers, with the Cookie header first."""
    others = tuple(headers.items()) if headers else ()
    return (("Cookie", cookie), *others) if cookie else others


def merge_headers(first: Mapping[str, str], second: Mapping[str, str]) -> dict[str, str]:
    names = {name.lower() for name in second}
    return {name: text for name, text in first.items() if name.lower() not in names} | dict(second)


def merge_cookies(first: str | None, second: str | None) -> str | None:
    """Two Cookie headers as one. A name in the second hides that name in the first."""
    if not (first and second):
        return first or second or None
    names = {pair.partition("=")[0] for pair in second.split("; ")}
    return "; ".join([*(pair for pair in first.split("; ") if pair.partition("=")[0] not in names), second])


def _on_wire(text: str) -> str:
    return text.encode(errors="surrogateescape").decode("latin-1")


@lru_cache(maxsize=1024)
def _start_of(seed: str) -> str | None:
    try:
        return seed_url(seed)
    except ValueError:
        return None
