"""What each path answers."""

import threading
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import NamedTuple

import msgspec

from crawlstream.dashboard import actions
from crawlstream.dashboard.access import Access
from crawlstream.dashboard.messages import JSON, HTTPError, Request, Response
from crawlstream.dashboard.overview import Overview
from crawlstream.dashboard.poller import SharedPoller
from crawlstream.dashboard.recent import RecentPages
from crawlstream.failures import explain
from crawlstream.jobs.session import Session
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.manifest import Manifest
from crawlstream.schemas.settings import Settings
from crawlstream.streams.cluster import Cluster

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_MOST_READS, _MOST_CHANGES, _MOST_QUESTIONS = 48, 4, 2  # at one time


class _Route(NamedTuple):
    method: str
    answer: Callable[[Request], bytes]
    slots: threading.Semaphore
    changes: bool = False
    open_to_all: bool = False


class Dashboard:
    """It starts nothing until it is asked. Its Kafka clients are its own, so that they end when it is done."""

    def __init__(self, cluster: Cluster, manifest: Manifest, settings: Settings) -> None:
        def connect() -> Cluster:
            return Cluster(cluster.brokers, cluster.names.prefix, cluster.config)

        def order(act: actions.Action, request: Request) -> bytes:
            return msgspec.json.encode(act(Session(connect(), manifest), request))

        access = self._access = Access(settings.http_token)
        overview = SharedPoller(lambda: Overview(connect(), manifest.partitions))
        pages = SharedPoller(lambda: RecentPages(connect(), manifest.partitions))
        reads, changes, questions = map(threading.Semaphore, (_MOST_READS, _MOST_CHANGES, _MOST_QUESTIONS))
        self._routes = {
            "/api/access": _Route("GET", lambda r: msgspec.json.encode(access.describe(r)), reads, open_to_all=True),
            "/api/cluster": _Route("GET", lambda _: overview.get(), reads),
            "/api/pages": _Route("GET", lambda _: pages.get(), reads),
            "/api/explain": _Route("POST", partial(order, actions.explain_url), questions),
            **{
                f"/api/{name}": _Route("POST", partial(order, act), changes, changes=True)
                for name, act in actions.CHANGES.items()
            },
        }

    def answer(self, request: Request) -> Response:
        """From any thread. It blocks."""
        try:
            route = self._routes.get(request.path)
            return Response(200, JSON, self._call(route, request)) if route else _static(request)
        except HTTPError as refusal:
            return refusal.response
        except Exception as error:
            if (known := explain(error)) is None:
                raise
            return HTTPError(400 if isinstance(error, InputError) else 503, known[0]).response

    def _call(self, route: _Route, request: Request) -> bytes:
        _check_method(request, route.method)
        self._access.check_source(request)
        if not route.open_to_all:
            self._access.check_right(request, change=route.changes)
        if not route.slots.acquire(blocking=False):
            raise HTTPError(429, "Too many such requests are under way. Try again in a moment", ("Retry-After", "1"))
        try:
            return route.answer(request)
        finally:
            route.slots.release()


def _static(request: Request) -> Response:
    """They hold nothing of the crawl, so anyone may have them."""
    wanted = "/static/index.html" if request.path == "/" else request.path
    for file in (files("crawlstream.dashboard") / "static").iterdir():
        if wanted == f"/static/{file.name}" and (kind := _TYPES.get(file.name.rpartition(".")[2])):
            _check_method(request, "GET")
            return Response(200, f"{kind}; charset=utf-8", file.read_bytes())
    raise HTTPError(404, "There is nothing at this path")


def _check_method(request: Request, method: str) -> None:
    if request.method != method:
        raise HTTPError(405, f"This path takes {method}", ("Allow", "GET, HEAD" if method == "GET" else method))
