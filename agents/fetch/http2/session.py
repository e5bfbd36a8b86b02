"""The HTTP/2 protocol for one connection, with no I/O."""

from collections.abc import Callable
from dataclasses import dataclass

from h2 import events
from h2.errors import ErrorCodes
from h2.exceptions import DenialOfServiceError
from hpack import OversizedHeaderListError
from hyperframe.frame import WindowUpdateFrame

from crawlstream.agents.fetch.http2 import frames
from crawlstream.agents.fetch.http2.frames import FrameReader, LongHeadError
from crawlstream.agents.fetch.http2.h2_state import STREAM_WINDOW, LenientH2Connection
from crawlstream.agents.fetch.http2.messages import request_fields
from crawlstream.agents.fetch.http2.stream import RequestDroppedError, Stream
from crawlstream.agents.fetch.response.head import head_too_long
from crawlstream.schemas.http import FetchError, Request

MAX_STREAMS = 100
LARGE_WINDOW = 1 << 20

# Only the streams' windows hold a server back. If the connection's did, a stream that waits for memory would
# stall the rest.
_CONNECTION_WINDOW = 1 << 30
_LAST_STREAM = 1 << 30
_NEEDS_HTTP1 = (ErrorCodes.HTTP_1_1_REQUIRED, ErrorCodes.INADEQUATE_SECURITY)
_HEADER_FRAMES = (frames.HEADERS, frames.CONTINUATION, frames.PUSH_PROMISE)


@dataclass(slots=True)
class LargeWindowQuota:
    """How many more streams of this worker may have a LARGE_WINDOW. A small one slows a long body from far away."""

    free: int = 32


class Http2Session:
    """The streams of one connection.

    Its Http2Connection gives each frame to `receive`, which updates the streams, and sends whatever `outgoing` returns.
    """

    def __init__(self, large_windows: LargeWindowQuota) -> None:
        self.frames = FrameReader()
        self.streams: dict[int, Stream] = {}  # those that the server has not ended
        self.draining = False  # no new request is taken, and the connection closes after the last
        self.served = False  # the server has answered a request, or promised to
        self.needs_http1 = False
        self.goaway_reason = ""  # the error in the server's GOAWAY
        self._h2 = LenientH2Connection()
        self._large_windows = large_windows
        self._max_streams = MAX_STREAMS
        self._discarded = 0  # bytes of DATA that h2 never saw, and so will not return to the window

    @property
    def limit(self) -> int:
        """How many streams may be open. Until the server's SETTINGS arrive, that is one."""
        return min(self._h2.remote_settings.max_concurrent_streams, self._max_streams) if self.frames.started else 1

    def outgoing(self) -> bytes:
        h2 = self._h2
        if not self.draining or self.streams:
            used = _CONNECTION_WINDOW - h2.inbound_flow_control_window
            if used > _CONNECTION_WINDOW // 2:
                h2.increment_flow_control_window(used)
            if self._discarded > LARGE_WINDOW:
                size = self._discarded
                self._discarded = 0
                return h2.data_to_send() + WindowUpdateFrame(0, size).serialize()
        return h2.data_to_send()

    def open(self, request: Request, refill: Callable[[Stream], None]) -> Stream:
        stream = Stream(self._h2.get_next_available_stream_id(), request.body, refill)
        self._h2.send_headers(stream.id, request_fields(request), end_stream=not request.body)
        self.streams[stream.id] = stream
        self.frames.allow_overhead()
        self._send_body(stream)
        if stream.id > _LAST_STREAM:
            self.draining = True
        return stream

    def refill(self, stream: Stream) -> bool:
        """Reopens the stream's window by as much as has been read, if that is worth a frame."""
        room = stream.window - len(stream.buffer) - self._h2.remote_flow_control_window(stream.id)
        if room < STREAM_WINDOW // 2:
            return False
        if stream.window == STREAM_WINDOW and self._large_windows.free:
            self._large_windows.free -= 1
            stream.window = LARGE_WINDOW
            room += LARGE_WINDOW - STREAM_WINDOW
        self._h2.increment_flow_control_window(room, stream.id)
        return True

    def ping(self) -> None:
        self.frames.allow_overhead(1)
        self._h2.ping(bytes(8))

    def release(self, stream: Stream) -> None:
        """Called when the fetch wants no more of the stream. It is reset if it is still open."""
        self._end_stream(stream, None)
        stream.buffer.clear()
        if stream.window == LARGE_WINDOW:
            self._large_windows.free += 1

    def close(self, error: Exception) -> None:
        """Ends every stream with `error`, and queues a GOAWAY."""
        self.draining = True
        for stream in self.streams.values():
            stream.end(error)
        self.streams.clear()
        self._h2.close_connection()

    def receive(self, kind: int, stream_id: int, frame: bytes) -> None:
        """Handles one frame. If this raises, the connection must be closed."""
        stream = self.streams.get(stream_id)
        if kind == frames.DATA:
            self._on_data(stream, frame)
        elif kind in _HEADER_FRAMES:
            self._on_head(kind, stream, frame)
        elif kind == frames.SETTINGS:
            self.frames.count_overhead(1 + len(frame) // 64)
            self._feed(self._h2.filter_settings(frame))
        else:
            self.frames.count_overhead()
            if kind == frames.GOAWAY:
                self._on_goaway(*frames.read_goaway(frame))
            elif kind in (frames.PING, frames.RST_STREAM, frames.WINDOW_UPDATE) and (stream or not stream_id):
                self._feed(frame)

    def _on_data(self, stream: Stream | None, frame: bytes) -> None:
        if stream is not None and stream.fields is not None:
            before = len(stream.buffer)
            self._feed(frame)
            if len(stream.buffer) == before:
                self.frames.count_overhead()
            return
        # The frame was on its way when we reset the stream. h2 would answer each such frame with another reset,
        # which servers punish.
        self.frames.count_overhead()
        self._discarded += len(frame) - frames.FRAME_HEADER_SIZE
        if stream is not None:
            self._end_stream(stream, FetchError("bad_response", "the body comes before the headers", False))

    def _on_head(self, kind: int, stream: Stream | None, frame: bytes) -> None:
        self.frames.count_overhead(1 if stream else 1 + len(frame) // 64)
        try:
            block = self.frames.collect_header_block(kind, frame)
            if block is None:
                return
            if stream is None:
                self._h2.decode_only(block)
            else:
                self._feed(block)
        except (LongHeadError, DenialOfServiceError, OversizedHeaderListError):
            if stream is not None:
                stream.end(head_too_long() if stream.fields is None else None)  # before trailers, the body is whole
            raise LongHeadError from None
        if stream is not None and stream.error is not None:
            self._end_stream(stream, None)

    def _feed(self, frame: bytes) -> None:
        for event in self._h2.receive_data(frame):
            if isinstance(event, events.WindowUpdated | events.RemoteSettingsChanged):
                for each in self.streams.values():
                    self._send_body(each)
                continue
            stream = self.streams.get(getattr(event, "stream_id", 0))
            if stream is None:
                continue
            if isinstance(event, events.DataReceived):
                stream.add_data(event.data)
            elif isinstance(event, events.ResponseReceived | events.InformationalResponseReceived):
                self.served = True
                stream.add_head(event.headers, final=isinstance(event, events.ResponseReceived))
            elif isinstance(event, events.StreamEnded):
                self._end_stream(stream, None)
            elif isinstance(event, events.StreamReset):
                self._on_reset(stream, event.error_code)

    def _on_reset(self, stream: Stream, code: int) -> None:
        error: Exception | None
        if code == ErrorCodes.NO_ERROR and stream.fields is not None:
            error = None  # as when an HTTP/1.1 server closes: only a declared length can tell that some is missing
        elif code in _NEEDS_HTTP1:
            self.needs_http1 = True
            self.draining = True
            error = RequestDroppedError("the server requires HTTP/1.1", unprocessed=True)
        elif code == ErrorCodes.REFUSED_STREAM:
            if others := len(self.streams) - 1:
                self._max_streams = min(self._max_streams, others)  # the server takes fewer streams than it announced
            else:
                self.draining = True
            error = RequestDroppedError("the server refuses the request (REFUSED_STREAM)", unprocessed=True)
        else:
            error = FetchError("connect_error", f"the server reset the request ({_error_name(code)})", True)
        self._end_stream(stream, error)

    def _on_goaway(self, last: int, code: int) -> None:
        self.draining = True
        if 0 < last < self._h2.highest_outbound_stream_id:
            self.served = True
        if code in _NEEDS_HTTP1:
            self.needs_http1 = True
        self.goaway_reason = f" ({_error_name(code)})" if code else ""
        detail = f"the server turns requests away with GOAWAY{self.goaway_reason}"
        for stream in [stream for stream in self.streams.values() if stream.id > last or code in _NEEDS_HTTP1]:
            if stream.fields is None:
                del self.streams[stream.id]  # with no reset, which is an error on a stream that the server never opened
                stream.end(RequestDroppedError(detail, unprocessed=stream.id > last, graceful=self.served and not code))

    def _send_body(self, stream: Stream) -> None:
        h2 = self._h2
        while stream.unsent:
            size = min(h2.local_flow_control_window(stream.id), frames.MAX_FRAME)
            if size <= 0:
                return
            piece = stream.unsent[:size]
            stream.unsent = stream.unsent[size:]
            h2.send_data(stream.id, piece.tobytes(), end_stream=not stream.unsent)
            self.frames.allow_overhead(2)

    def _end_stream(self, stream: Stream, error: Exception | None) -> None:
        stream.end(error)
        was_open = self.streams.pop(stream.id, None) is not None
        state = self._h2.streams.get(stream.id)
        if was_open and state and state.open:
            self._h2.reset_stream(stream.id, ErrorCodes.CANCEL)


def _error_name(code: int) -> str:
    try:
        return ErrorCodes(code).name
    except ValueError:
        return f"error {code}"
