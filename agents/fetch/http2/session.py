"""The streams of one connection, with no I/O: frames go in, streams are told, and `outgoing` says what to send."""

from collections.abc import Callable
from dataclasses import dataclass

from h2 import events
from h2.errors import ErrorCodes
from h2.exceptions import DenialOfServiceError
from hpack import OversizedHeaderListError

from crawlstream.agents.fetch.heads import head_too_long
from crawlstream.agents.fetch.http2 import frames
from crawlstream.agents.fetch.http2.frames import Frames, LongHeadError
from crawlstream.agents.fetch.http2.machine import STREAM_WINDOW, Machine
from crawlstream.agents.fetch.http2.request import Request
from crawlstream.agents.fetch.http2.stream import DroppedError, Stream
from crawlstream.schemas.http import FetchError

MAX_STREAMS = 100
WIDE_WINDOW = 1 << 20

# Only the streams' windows hold a server back. If this one did, a stream that waits for memory would stall the rest.
_CONNECTION_WINDOW = 1 << 30
_LAST_STREAM = 1 << 30
_NEEDS_HTTP1 = (ErrorCodes.HTTP_1_1_REQUIRED, ErrorCodes.INADEQUATE_SECURITY)
_OF_HEAD = (frames.HEADERS, frames.CONTINUATION, frames.PUSH_PROMISE)


@dataclass(slots=True)
class WideWindows:
    """How many more streams of this worker may have one. A narrow window makes a long body slow from far away."""

    free: int = 32


class Session:
    def __init__(self, wide: WideWindows) -> None:
        self.frames = Frames()
        self.streams: dict[int, Stream] = {}  # that the server has not ended
        self.retired = False  # it takes no new request
        self.served = False  # the server has answered a request, or promised to
        self.needs_http1 = False
        self.farewell = ""  # the error in the server's GOAWAY
        self._h2 = Machine()
        self._wide = wide
        self._ceiling = MAX_STREAMS
        self._discarded = 0

    @property
    def limit(self) -> int:
        """How many streams may be open. The first does not wait for the server to say."""
        return min(self._h2.remote_settings.max_concurrent_streams, self._ceiling) if self.frames.started else 1

    def outgoing(self) -> bytes:
        h2 = self._h2
        if not self.retired or self.streams:
            if (used := _CONNECTION_WINDOW - h2.inbound_flow_control_window) > _CONNECTION_WINDOW // 2:
                h2.increment_flow_control_window(used)
            if self._discarded > WIDE_WINDOW:
                size, self._discarded = self._discarded, 0
                return h2.data_to_send() + frames.window_update(size)
        return h2.data_to_send()

    def open(self, request: Request, refill: Callable[[Stream], None]) -> Stream:
        stream = Stream(self._h2.get_next_available_stream_id(), request.body, refill)
        self._h2.send_headers(stream.id, request.fields, end_stream=not request.body)
        self.streams[stream.id] = stream
        self.frames.earn()
        self._upload(stream)
        if stream.id > _LAST_STREAM:
            self.retired = True
        return stream

    def refill(self, stream: Stream) -> bool:
        """Let the server send as much as has been read, if that is worth a frame."""
        room = stream.window - len(stream.buffer) - self._h2.remote_flow_control_window(stream.id)
        if room < STREAM_WINDOW // 2:
            return False
        if stream.window == STREAM_WINDOW and self._wide.free:
            self._wide.free -= 1
            stream.window, room = WIDE_WINDOW, room + WIDE_WINDOW - STREAM_WINDOW
        self._h2.increment_flow_control_window(room, stream.id)
        return True

    def ping(self) -> None:
        self.frames.earn(1)
        self._h2.ping(bytes(8))

    def release(self, stream: Stream) -> None:
        """Its fetch wants no more of it."""
        self._stop(stream, None)
        stream.buffer.clear()
        if stream.window == WIDE_WINDOW:
            self._wide.free += 1

    def close(self, error: Exception) -> None:
        """End every stream, and say goodbye."""
        self.retired = True
        for stream in self.streams.values():
            stream.end(error)
        self.streams.clear()
        self._h2.close_connection()

    def receive(self, kind: int, stream_id: int, frame: bytes) -> None:
        """Whatever this raises is the end of the connection."""
        stream = self.streams.get(stream_id)
        if kind == frames.DATA:
            self._on_data(stream, frame)
        elif kind in _OF_HEAD:
            self._on_head(kind, stream, frame)
        elif kind == frames.SETTINGS:
            self.frames.waste(1 + len(frame) // 64)
            self._feed(self._h2.sift_settings(frame))
        else:
            self.frames.waste()
            if kind == frames.GOAWAY:
                self._on_goaway(*frames.read_goaway(frame))
            elif kind in (frames.PING, frames.RST_STREAM, frames.WINDOW_UPDATE) and (stream or not stream_id):
                self._feed(frame)

    def _on_data(self, stream: Stream | None, frame: bytes) -> None:
        if stream is not None and stream.fields is not None:
            before = len(stream.buffer)
            self._feed(frame)
            if len(stream.buffer) == before:
                self.frames.waste()
            return
        # It was on its way when we reset the stream. h2 would reset that again for each frame, which servers punish.
        self.frames.waste()
        self._discarded += len(frame) - 9
        if stream is not None:
            self._stop(stream, FetchError("bad_response", "the body comes before the headers", False))

    def _on_head(self, kind: int, stream: Stream | None, frame: bytes) -> None:
        self.frames.waste(1 if stream else 1 + len(frame) // 64)
        try:
            if (block := self.frames.gather(kind, frame)) is None:
                return
            if stream is None:
                self._h2.pass_over(block)
            else:
                self._feed(block)
        except (LongHeadError, DenialOfServiceError, OversizedHeaderListError):
            if stream is not None:
                stream.end(head_too_long() if stream.fields is None else None)  # before trailers, the body is whole
            raise LongHeadError from None
        if stream is not None and stream.error is not None:
            self._stop(stream, None)

    def _feed(self, frame: bytes) -> None:
        for event in self._h2.receive_data(frame):
            if isinstance(event, events.WindowUpdated | events.RemoteSettingsChanged):
                for each in self.streams.values():
                    self._upload(each)
            elif (stream := self.streams.get(getattr(event, "stream_id", 0))) is None:
                continue
            elif isinstance(event, events.DataReceived):
                stream.add_data(event.data)
            elif isinstance(event, events.ResponseReceived | events.InformationalResponseReceived):
                self.served = True
                stream.add_head(event.headers, final=isinstance(event, events.ResponseReceived))
            elif isinstance(event, events.StreamEnded):
                self._stop(stream, None)
            elif isinstance(event, events.StreamReset):
                self._on_reset(stream, event.error_code)

    def _on_reset(self, stream: Stream, code: int) -> None:
        error: Exception | None
        if code == ErrorCodes.NO_ERROR and stream.fields is not None:
            error = None  # as when an HTTP/1.1 server closes: only a declared length can tell that some is missing
        elif code in _NEEDS_HTTP1:
            self.needs_http1 = self.retired = True
            error = DroppedError("the server requires HTTP/1.1", untouched=True)
        elif code == ErrorCodes.REFUSED_STREAM:
            if others := len(self.streams) - 1:
                self._ceiling = min(self._ceiling, others)  # it takes fewer than it says
            else:
                self.retired = True
            error = DroppedError("the server refuses the request (REFUSED_STREAM)", untouched=True)
        else:
            error = FetchError("connect_error", f"the server reset the request ({_name(code)})", True)
        self._stop(stream, error)

    def _on_goaway(self, last: int, code: int) -> None:
        self.retired = True
        self.served |= 0 < last < self._h2.highest_outbound_stream_id
        self.needs_http1 |= code in _NEEDS_HTTP1
        self.farewell = f" ({_name(code)})" if code else ""
        detail = f"the server turns requests away with GOAWAY{self.farewell}"
        for stream in [stream for stream in self.streams.values() if stream.id > last or code in _NEEDS_HTTP1]:
            if stream.fields is None:
                del self.streams[stream.id]  # with no reset, which is an error on a stream that the server never opened
                stream.end(DroppedError(detail, untouched=stream.id > last, routine=self.served and not code))

    def _upload(self, stream: Stream) -> None:
        h2 = self._h2
        while stream.unsent and (size := min(h2.local_flow_control_window(stream.id), frames.MAX_FRAME)) > 0:
            piece, stream.unsent = stream.unsent[:size], stream.unsent[size:]
            h2.send_data(stream.id, piece.tobytes(), end_stream=not stream.unsent)
            self.frames.earn(2)

    def _stop(self, stream: Stream, error: Exception | None) -> None:
        stream.end(error)
        if self.streams.pop(stream.id, None) and (state := self._h2.streams.get(stream.id)) and state.open:
            self._h2.reset_stream(stream.id, ErrorCodes.CANCEL)


def _name(code: int) -> str:
    return next((known.name for known in ErrorCodes if known == code), f"error {code}")
