"""The ways in which a request fails to get through a proxy. No text here comes from the proxy or its URL."""

from crawlstream.schemas.http import FetchError, Reason
from crawlstream.schemas.proxies import ProxyAddress

NOT_HTTP = "it does not speak HTTP"


class ProxyDownError(FetchError):
    """The proxy serves no site. It must be impossible for a site to cause this error."""

    def __init__(self, proxy: ProxyAddress, problem: str, retryable: bool = True) -> None:
        super().__init__("proxy_error", f"{proxy}: {problem}", retryable)


class ProxyRefusedError(FetchError):
    """The proxy seems to refuse this site, and may serve others."""

    def __init__(self, proxy: ProxyAddress, problem: str, retryable: bool = False) -> None:
        super().__init__("proxy_error", f"{proxy}: {problem}", retryable)


class SiteUnreachableError(FetchError):
    """The proxy works, and could not reach the site."""

    def __init__(self, proxy: ProxyAddress, problem: str, reason: Reason = "connect_error") -> None:
        super().__init__(reason, f"through {proxy}: {problem}", True)


def unauthorised(proxy: ProxyAddress) -> str:
    return "it needs a user and password" if proxy.user is None else "it refuses the user and password"
