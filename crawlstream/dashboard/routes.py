"""The dashboard's routes: the JSON API and the static files."""

import threading
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import NamedTuple

import msgspec

from crawlstream.dashboard import actions
from crawlstream.dashboard.access import AccessControl
from crawlstream.dashboard.messages import JSON, HTTPError, Request, Response
from crawlstream.dashboard.overview import Overview
from crawlstream.dashboard.poller import SharedPoller
from crawlstream.dashboard.recent import RecentPages
from crawlstream.failures import describe_failure
from crawlstream.jobs.session import Session
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.manifest import Manifest
from crawlstream.schemas.settings import Settings
from crawlstream.streams.cluster import Cluster

_CONTENT_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
# How many requests of each kind may be in progress at once.
_MOST_READS = 48
_MOST_CHANGES = 4
_MOST_EXPLAINS = 2


class _Route(NamedTuple):
    """One path of the API. `slots` limits its concurrent requests, and a `public` one needs no token."""

    method: str
    answer: Callable[[Request], bytes]
    slots: threading.Semaphore
    changes: bool = False
    public: bool = False


class Dashboard:
    """Answers the requests that the worker's HTTP server passes to it.

    It connects to Kafka only when a request needs that, and with clients of its own, which are freed after use.
    """

    def __init__(self, cluster: Cluster, manifest: Manifest, settings: Settings) -> None:
        def connect() -> Cluster:
            return Cluster(cluster.brokers, cluster.names.prefix, cluster.config)

        def post(action: actions.Action, request: Request) -> bytes:
            return msgspec.json.encode(action(Session(connect(), manifest), request))

        def describe_access(request: Request) -> bytes:
            return msgspec.json.encode(self._access.describe(request))

        self._access = AccessControl(settings.http_token)
        overview = SharedPoller(lambda: Overview(connect(), manifest.partitions))
        pages = SharedPoller(lambda: RecentPages(connect(), manifest.partitions))
        reads = threading.Semaphore(_MOST_READS)
        changes = threading.Semaphore(_MOST_CHANGES)
        explains = threading.Semaphore(_MOST_EXPLAINS)
        self._routes = {
            "/api/access": _Route("GET", describe_access, reads, public=True),
            "/api/cluster": _Route("GET", lambda _: overview.get(), reads),
            "/api/pages": _Route("GET", lambda _: pages.get(), reads),
            "/api/explain": _Route("POST", partial(post, actions.explain_url), explains),
        }
        for name, action in actions.CHANGES.items():
            self._routes[f"/api/{name}"] = _Route("POST", partial(post, action), changes, changes=True)

    def answer(self, request: Request) -> Response:
        """Answers one request. It blocks, may be called from any thread, and raises only for a bug."""
        try:
            route = self._routes.get(request.path)
            return Response(200, JSON, self._call(route, request)) if route else _static(request)
        except HTTPError as error:
            return error.response
        except Exception as error:
            expected = describe_failure(error)
            if expected is None:
                raise  # the server logs it
            message, _ = expected
            return HTTPError(400 if isinstance(error, InputError) else 503, message).response

    def _call(self, route: _Route, request: Request) -> bytes:
        _check_method(request, route.method)
        self._access.check_origin(request)
        if not route.public:
            self._access.authorize(request, change=route.changes)
        if not route.slots.acquire(blocking=False):
            raise HTTPError(429, "Too many such requests are under way. Try again in a moment", ("Retry-After", "1"))
        try:
            return route.answer(request)
        finally:
            route.slots.release()


def _static(request: Request) -> Response:
    """Serves the page's own files. They hold nothing about the crawl, so they need no token."""
    wanted = "/static/index.html" if request.path == "/" else request.path
    for file in (files("crawlstream.dashboard") / "static").iterdir():
        content_type = _CONTENT_TYPES.get(file.name.rpartition(".")[2])
        if content_type and wanted == f"/static/{file.name}":
            _check_method(request, "GET")
            return Response(200, f"{content_type}; charset=utf-8", file.read_bytes())
    raise HTTPError(404, "There is nothing at this path")


def _check_method(request: Request, method: str) -> None:
    if request.method != method:
        raise HTTPError(405, f"This path takes {method}", ("Allow", "GET, HEAD" if method == "GET" else method))
