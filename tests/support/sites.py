"""Web sites on loopback that log every request, with the time at which the kernel received it."""

import contextlib
import itertools
import socket
import struct
import sys
import threading
import time
from dataclasses import dataclass, field

ALLOWED = "127.64.0.0/10"  # what test workers may fetch; the rest of loopback is there for the guard to refuse
_SO_TIMESTAMPNS = 35 if sys.platform == "linux" else None
_numbers = itertools.count()
_serials = itertools.count(1)


def new_address():
    """A loopback address that no other site of this process has, so that the site is a domain of its own."""
    number = next(_numbers)
    return f"127.64.{number // 250}.{1 + number % 250}"


@dataclass
class Request:
    """One entry of a site's log."""

    url: str
    target: str
    headers: dict
    at: float
    serial: int  # also in the X-Serial header; it depends on earlier tests, so keep it out of links
    status: int | None = None
    ended: float | None = None
    method: str = "GET"
    body: bytes = b""


@dataclass
class Reply:
    """What a site answers to a request."""

    body: str | bytes = ""
    status: int = 200
    headers: dict | list = field(default_factory=lambda: {"Content-Type": "text/html"})
    after: float | threading.Event = 0  # seconds to wait, or what to wait for
    raw: object = None  # bytes, or pieces of bytes, to send in place of all that, before closing


def page(*links, title="A page", **more):
    return Reply(f"<!doctype html><title>{title}</title>" + "".join(f'<a href="{x}">link</a>' for x in links), **more)


def redirect(location, status=302, **headers):
    return Reply("", status, {"Location": location} | {name.replace("_", "-"): v for name, v in headers.items()})


def text(body, content_type="text/plain"):
    return Reply(body, headers={"Content-Type": content_type})


def in_turn(*replies):
    """A route that gives these replies in order, and then repeats the last."""
    rest = itertools.chain(replies, itertools.repeat(replies[-1]))
    return lambda request: next(rest)


class Site:
    """An HTTP server on a thread. `site / "a"` is the URL of /a, and `log` lists the requests so far.

    `routes` maps a target to a Reply or to a function of the request. It may itself be such a function.
    """

    def __init__(self, routes=None, address=None, port=0, host=None, tls=None):
        self.routes = {} if routes is None else routes
        self.log = []
        self.sitemap_guesses = []  # requests for a /sitemap.xml that has no route of its own; `log` leaves them out
        self.accepted = 0  # connections
        self.address, self.port, self._tls = address or new_address(), port, tls
        self._connections = set()
        self.start()
        self.origin = f"{'https' if tls else 'http'}://{host or self.address}:{self.port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def __truediv__(self, path):
        return f"{self.origin}/{path}"

    @property
    def targets(self):
        return [request.target for request in self.log]

    def start(self):
        self._closed = threading.Event()
        self._listener = socket.create_server((self.address, self.port), backlog=512)
        if _SO_TIMESTAMPNS:
            self._listener.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, args=(self._listener,), daemon=True).start()

    def stop(self):
        self._closed.set()
        for each in (self._listener, *self._connections):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(listener.accept()[0],), daemon=True).start()
                self.accepted += 1

    def _serve(self, connection):
        with contextlib.suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_side=True)
            self._connections.add(connection)
            while not self._closed.is_set() and (request := self._read(connection)):
                (self.sitemap_guesses if self._is_guess(request) else self.log).append(request)
                try:
                    if not self._answer(connection, request):
                        break
                finally:
                    request.ended = request.ended or time.time()
        self._connections.discard(connection)
        connection.close()

    def _read(self, connection):
        head, at = b"", None
        while b"\r\n\r\n" not in head:
            data, notes = (connection.recv(65536), ()) if self._tls else connection.recvmsg(65536, 64)[:2]
            if not data:
                return None
            stamps = [struct.unpack("ll", note) for _, kind, note in notes if kind == _SO_TIMESTAMPNS]
            head, at = head + data, at or (stamps[0][0] + stamps[0][1] / 1e9 if stamps else time.time())
        head, _, body = head.partition(b"\r\n\r\n")
        line, *fields = head.decode("latin-1").split("\r\n")
        headers = {name.lower(): value.strip() for name, _, value in (each.partition(":") for each in fields)}
        while len(body) < int(headers.get("content-length", 0)) and (data := connection.recv(65536)):
            body += data
        method, target = line.split(" ")[:2]
        return Request(self.origin + target, target, headers, at, next(_serials), method=method, body=body)

    def _is_guess(self, request):
        return request.target == "/sitemap.xml" and (callable(self.routes) or request.target not in self.routes)

    def _answer(self, connection, request):
        reply = self.routes if callable(self.routes) else self.routes.get(request.target)
        if self._is_guess(request):
            reply = None
        reply = (reply(request) if callable(reply) else reply) or Reply("", 404)
        request.status = reply.status
        if isinstance(reply.after, threading.Event):
            reply.after.wait(120)
        elif reply.after:
            self._closed.wait(reply.after)
        if reply.raw is not None:
            for piece in [reply.raw] if isinstance(reply.raw, bytes) else reply.raw:
                connection.sendall(piece)
            return False
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        headers = [*(reply.headers.items() if isinstance(reply.headers, dict) else reply.headers)]
        headers += [("X-Serial", request.serial), ("Content-Length", len(body))]
        head = f"HTTP/1.1 {reply.status} X\r\n" + "".join(f"{name}: {value}\r\n" for name, value in headers) + "\r\n"
        request.ended = time.time()
        connection.sendall(head.encode("latin-1") + body)
        return True


def gaps(*sites):
    """The seconds between one request and the next."""
    times = sorted(request.at for site in sites for request in site.log)
    return [later - earlier for earlier, later in itertools.pairwise(times)]


def most_open(*sites):
    """The largest number of requests that were open at one time."""
    log = [request for site in sites for request in site.log]
    return max(sum(other.at <= each.at < (other.ended or 2**62) for other in log) for each in log)
