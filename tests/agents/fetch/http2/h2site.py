"""An HTTP/2 server that sends exactly the frames that it is told to. It checks only the client's flow control."""

import asyncio
import ssl
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import trustme
from hpack import Decoder, Encoder
from hyperframe import frame as f

from tests.agents.fetch.net import until
from tests.agents.fetch.site import Site, response

CERTIFICATE = trustme.CA().issue_cert("127.0.0.1")
MAX_STREAMS, WINDOW = f.SettingsFrame.MAX_CONCURRENT_STREAMS, f.SettingsFrame.INITIAL_WINDOW_SIZE


@dataclass
class Call:
    """One request, and the means to answer it."""

    peer: "Peer"
    id: int
    fields: list
    ended: bool
    body: bytearray = field(default_factory=bytearray)
    sent: int = 0
    reset: int | None = None  # the client's code

    @property
    def path(self):
        return dict(self.fields)[b":path"].decode()

    def head(self, *fields, status=200, end=False):
        self.block([(":status", str(status)), *fields], end)

    def block(self, fields, end=False):
        self.raw_block(self.peer.encoder.encode(fields, huffman=False), end)

    def raw_block(self, block, end=False):
        first, *rest = [block[at : at + 16384] for at in range(0, len(block), 16384)]
        frames = [f.HeadersFrame(self.id, first, flags=["END_STREAM"] * end)]
        frames += [f.ContinuationFrame(self.id, piece) for piece in rest]
        frames[-1].flags.add("END_HEADERS")
        self.peer.send(*frames)

    async def data(self, data, end=False, padding=0):
        """As fast as the windows allow, until the client resets the stream."""
        peer, extra = self.peer, padding and padding + 1
        while self.reset is None:
            room = min(peer.settings[WINDOW] + peer.granted[self.id] - self.sent, 65535 + peer.granted[0] - peer.sent)
            if data and room <= extra:
                peer.news.clear()
                await peer.news.wait()
                continue
            size = min(room, 16384) - extra
            piece, data = data[:size], data[size:]
            flags = ["END_STREAM"] * (end and not data) + ["PADDED"] * bool(padding)
            peer.send(f.DataFrame(self.id, piece, flags=flags, pad_length=padding))
            self.sent += len(piece) + extra
            peer.sent += len(piece) + extra
            if not data:
                return

    def refuse(self, code):
        self.peer.send(f.RstStreamFrame(self.id, code))


def page(body=b"page", *fields, status=200):
    async def reply(call):
        call.head(*fields, status=status)
        await call.data(body, end=True)

    return reply


async def hold(call):
    """The test answers it, or nobody."""


class Peer:
    """One connection."""

    def __init__(self, writer):
        self.writer = writer
        self.encoder, self.decoder = Encoder(), Decoder()
        self.settings, self.granted, self.sent = {}, Counter(), 0
        self.frames = []  # from the client
        self.calls = {}
        self.news = asyncio.Event()
        self.deaf = False

    def send(self, *frames):
        if not self.writer.is_closing():
            self.writer.write(b"".join(each if isinstance(each, bytes) else each.serialize() for each in frames))

    def goaway(self, last, code=0):
        self.send(f.GoAwayFrame(0, last, code))

    def received(self, kind):
        return [frame for frame in self.frames if isinstance(frame, kind)]

    async def sync(self):
        """Returns when the client has handled all that was sent."""
        before = len(self.received(f.PingFrame))
        self.send(f.PingFrame(0, b"anybody?"))
        await until(lambda: len(self.received(f.PingFrame)) > before)


class H2Site(Site):
    """Each reply is a coroutine that is given the `Call`. Over HTTP/1.1 every page is `old`."""

    def __init__(self, replies, settings=None, greeting=None, protocols=("h2", "http/1.1")):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        CERTIFICATE.configure_cert(tls)
        tls.set_alpn_protocols(protocols)
        super().__init__([response(b"old")], tls)
        self.calls, self.peers = [], []
        self._script = replies or (page(),)
        self._greeting = f.SettingsFrame(0, settings or {}) if greeting is None else greeting

    async def called(self, count):
        await until(lambda: len(self.calls) >= count)
        return self.calls[:count]

    async def _answer(self, reader, writer):
        if writer.get_extra_info("ssl_object").selected_alpn_protocol() != "h2":
            return await super()._answer(reader, writer)
        peer = Peer(writer)
        try:
            with suppress(OSError, asyncio.IncompleteReadError):
                assert await reader.readexactly(24) == b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
                peer.send(self._greeting)
                self.peers.append(peer)  # only now, since no frame may come before the greeting
                while True:
                    frame, length = f.Frame.parse_frame_header(memoryview(await reader.readexactly(9)))
                    frame.parse_body(memoryview(await reader.readexactly(length)))
                    peer.frames.append(frame)
                    if not peer.deaf:
                        self._handle(peer, frame)
        finally:
            writer.transport.abort()
            self.writers.remove(writer)

    def _handle(self, peer, frame):
        peer.news.set()
        if isinstance(frame, f.HeadersFrame):
            call = Call(peer, frame.stream_id, peer.decoder.decode(frame.data, raw=True), "END_STREAM" in frame.flags)
            peer.calls[call.id] = call
            self.calls.append(call)
            self.tasks.add(asyncio.create_task(self._script[min(len(self.calls), len(self._script)) - 1](call)))
        elif isinstance(frame, f.DataFrame):
            call = peer.calls[frame.stream_id]
            call.body += frame.data
            call.ended = "END_STREAM" in frame.flags
        elif isinstance(frame, f.RstStreamFrame):
            peer.calls[frame.stream_id].reset = frame.error_code
        elif isinstance(frame, f.WindowUpdateFrame):
            peer.granted[frame.stream_id] += frame.window_increment
        elif isinstance(frame, f.SettingsFrame):
            peer.settings |= frame.settings
        elif isinstance(frame, f.PingFrame) and "ACK" not in frame.flags:
            peer.send(f.PingFrame(0, frame.opaque_data, flags=["ACK"]))


async def serve(net, *replies, **keywords):
    site = H2Site(replies, **keywords)
    await site.start("127.0.0.1", 0)
    net._stack.push_async_callback(site.stop)
    return site


def fetch(net, url, gate=None, **changes):
    """A task."""
    return asyncio.create_task(net.fetch(url, gate, **{"http2": True, "verify_tls": False} | changes))


async def failure(net, url, gate=None, **changes):
    return await net.failure(url, gate, **{"http2": True, "verify_tls": False} | changes)
