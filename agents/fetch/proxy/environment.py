"""Proxy variables are not read. This tells a user who counted on them why a direct connection failed."""

import logging
import os
import urllib.request

from crawlstream.agents.fetch.network.dialer import split_origin
from crawlstream.agents.fetch.network.dns import literal_addresses
from crawlstream.schemas.http import FetchError

log = logging.getLogger(__name__)

_NO_ROUTE_REASONS = ("dns_error", "connect_error", "timeout", "tls_error")


class ProxyHint:
    """Points the errors of direct connections to `--proxies`, where other programs would have used a proxy."""

    def __init__(self) -> None:
        self._has_warned = False

    def added_to(self, error: FetchError, origin: str) -> FetchError:
        if error.reason not in _NO_ROUTE_REASONS or error.detail.startswith("bad certificate"):
            return error
        variable = _proxy_variable(origin)
        if variable is None:
            return error
        # The variable's value may hold a password, and is left out.
        detail = f"{error.detail}; {variable} is set but not read, so give the proxy with --proxies"
        if error.retryable and not self._has_warned:  # the URL may be retried for minutes before its error is shown
            self._has_warned = True
            log.warning("Cannot reach %s: %s", origin, detail)
        return FetchError(error.reason, detail, error.retryable)


def _proxy_variable(origin: str) -> str | None:
    """The name of the variable that is set, unless the origin is one that needs no proxy."""
    secure, hostname, _ = split_origin(origin)
    names = ("https_proxy", "all_proxy", "http_proxy") if secure else ("http_proxy", "all_proxy", "https_proxy")
    variables = [variable for name in names for variable in (name.upper(), name) if os.environ.get(variable)]
    if not variables or any(address.is_loopback for address in literal_addresses(hostname)):
        return None
    if urllib.request.proxy_bypass_environment(hostname):  # type: ignore[attr-defined]
        return None
    return variables[0]
