"""Whose fault it is when a request does not get through a proxy. No text here comes from the proxy or its URL."""

from crawlstream.schemas.http import FetchError, Reason
from crawlstream.schemas.proxies import ProxyAddress

NOT_HTTP = "it does not speak HTTP"


class DownError(FetchError):
    """The proxy serves no site. Nothing that a site can send or do may lead to this."""

    def __init__(self, proxy: ProxyAddress, problem: str, retryable: bool = True) -> None:
        super().__init__("proxy_error", f"{proxy}: {problem}", retryable)


class RefusedError(FetchError):
    """The proxy will not serve this site, or so it seems."""

    def __init__(self, proxy: ProxyAddress, problem: str, retryable: bool = False) -> None:
        super().__init__("proxy_error", f"{proxy}: {problem}", retryable)


class UnreachedError(FetchError):
    """The proxy works, and could not reach the site."""

    def __init__(self, proxy: ProxyAddress, problem: str, reason: Reason = "connect_error") -> None:
        super().__init__(reason, f"through {proxy}: {problem}", True)


def unauthorised(proxy: ProxyAddress) -> str:
    return "it needs a user and password" if proxy.user is None else "it refuses the user and password"
