"""A real renderer over a real fetcher, on an event loop in a thread of its own."""

import asyncio
import contextlib
import ipaddress
import itertools
import threading
import time

import psutil
import uvloop
from selectolax.lexbor import LexborHTMLParser

from crawlstream.agents.fetch.browser.renderer import Renderer, RenderOptions
from crawlstream.agents.fetch.fetcher import Fetcher, FetchOptions
from crawlstream.agents.fetch.gate import OpenGate
from crawlstream.schemas import http
from tests.support.sites import ALLOWED, Reply, Request, Site, text

OPTIONS = FetchOptions("tester/1", 60, 10 << 20)
SAY = "const say = text => document.body.append(Object.assign(document.createElement('p'), {textContent: text}));"

_jobs = itertools.count()


def scripted(script, markup="", **more):
    """A page whose script may call `say`."""
    return Reply(f"<!doctype html><body>{markup}<script>{SAY}{script}</script>", **more)


def script(source, **headers):
    reply = text(source, "text/javascript")
    reply.headers |= {name.replace("_", "-"): value for name, value in headers.items()}
    return reply


def said(response):
    return [node.text() for node in LexborHTMLParser(response.body).css("p")]


def is_rendered(response):
    return response.headers.get("x-crawlstream-rendered") == "chromium"


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class PostSite(Site):
    """Its requests also have `method` and `body`."""

    def _read(self, connection):
        with connection.makefile("rb") as stream:
            if not (line := stream.readline().decode("latin-1")):
                return None
            fields = (each.decode("latin-1").partition(":") for each in iter(lambda: stream.readline().strip(), b""))
            headers = {name.lower(): value.strip() for name, _, value in fields}
            method, target, _ = line.split(" ")
            request = Request(self.origin + target, target, headers, time.time(), 0)
            request.method, request.body = method, stream.read(int(headers.get("content-length", 0)))
            return request


class RenderHarness:
    """Fetches and renders pages for tests that are not async. `begin` returns a future, and `render` waits."""

    def __init__(self, tabs=4):
        self.loop = uvloop.new_event_loop()
        self.errors = []
        self.loop.set_exception_handler(lambda _, context: self.errors.append(context))
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        self.start(self._open(tabs)).result()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.start(self.renderer.aclose()).result(60)
        self.start(self.fetcher.aclose()).result(60)
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    @property
    def browsers(self):
        running = [each.pid for each in list(self.renderer._pool._browsers) if each.pid and not each.closed.done()]
        return [psutil.Process(pid) for pid in running]

    def start(self, work):
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    def render(self, url, **options):
        return self.begin(url, **options).result(200)

    def begin(self, url, **options):
        return self.start(self._render(url, **options))

    async def load(self, request):
        return await self.fetcher.fetch(request, OPTIONS, OpenGate())

    async def _open(self, tabs):
        self.fetcher, self.renderer = Fetcher([ipaddress.ip_network(ALLOWED)]), Renderer(tabs)

    async def _render(self, url, mode="always", wait=None, timeout=60, max_body=10 << 20, job=None, **more):
        response = await self.fetcher.fetch(http.Request(url), OPTIONS, OpenGate())
        response.release()
        job = job or b"%d" % next(_jobs)
        load = more.pop("load", self.load)
        options = RenderOptions(mode, wait, timeout, max_body, OPTIONS.user_agent, job, **more)
        return await self.renderer.render(url, response, options, load)
