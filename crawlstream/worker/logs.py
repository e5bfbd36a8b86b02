"""A worker's log, on standard error."""

import logging
import sys

# They report each retry of what we ride out, or end on, with a message of our own.
_NOISY = ("aiokafka", "faust", "mode")


def set_up_logging() -> None:
    """Faust has set up the root logger by now. Its `-l info` or `-l debug` lets the libraries speak too."""
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__  # the `faust` command turns them into loggers
    root = logging.getLogger()
    for handler in root.handlers:
        handler.setLevel(logging.NOTSET)
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    if root.getEffectiveLevel() >= logging.WARNING:
        for name in _NOISY:
            logging.getLogger(name).setLevel(logging.CRITICAL)
    if root.getEffectiveLevel() == logging.WARNING:
        logging.getLogger("crawlstream").setLevel(logging.INFO)
        # mode names a service's logger after the module of its class.
        logging.getLogger("crawlstream.streams.faust_hooks").setLevel(logging.WARNING)
