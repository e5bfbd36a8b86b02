import os
import signal
import time

import pytest

from crawlstream.streams.cluster import Cluster


class InterruptedText:
    """A setting during whose reading the user presses Ctrl-C."""

    def __str__(self):
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.05)
        return "name"


@pytest.mark.parametrize("kind", ["consumer", "producer"])
def test_ctrl_c_while_a_client_is_made_is_a_keyboard_interrupt(kind):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            getattr(Cluster("127.0.0.1:1", "test"), kind)({"client.id": InterruptedText()})
    finally:
        signal.signal(signal.SIGINT, before)
