"""The extraction process. It ends when its worker does, or when a page has used up its time."""

import logging
import os
import resource
import signal
import socket
import sys
from contextlib import suppress

import msgspec

from crawlstream.agents.parse.rules.applying import apply_rules
from crawlstream.agents.parse.rules.orders import MARK_BYTES, Order, receive, send

MAX_MEMORY = 1 << 30


def serve() -> None:
    line, marks = socket.socket(fileno=0), int(sys.argv[1])
    line.setblocking(True)
    os.set_blocking(marks, False)
    logging.disable()
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a supervisor may send it to all, while the worker still drains
    for limit, most in ((resource.RLIMIT_DATA, MAX_MEMORY), (resource.RLIMIT_CORE, 0)):
        with suppress(ValueError, OSError):  # it is lower already
            resource.setrlimit(limit, (most, most))

    def begin(part: int) -> None:
        with suppress(BlockingIOError):
            os.write(marks, part.to_bytes(MARK_BYTES))

    decode = msgspec.msgpack.Decoder(Order).decode
    with suppress(EOFError, ConnectionError):
        while True:
            order = decode(receive(line))
            signal.setitimer(signal.ITIMER_PROF, order.seconds)
            outcome = apply_rules(order, begin)
            signal.setitimer(signal.ITIMER_PROF, 0)
            send(line, outcome)
