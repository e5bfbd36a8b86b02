"""What a worker's log shows of the libraries' errors."""

import subprocess
import sys

import pytest

PROGRAM = """
import logging
from aiokafka.errors import KafkaConnectionError
from crawlstream.worker.logs import set_up_logging

logging.basicConfig()
set_up_logging()
logging.getLogger("{logger}").error("It failed", exc_info={error})
"""


@pytest.mark.parametrize(
    ("logger", "error", "shown"),
    [
        ("faust.agents.agent", "KeyError('a bug')", True),
        ("aiokafka.consumer.fetcher", "KafkaConnectionError()", False),
        ("aiokafka.conn", "TimeoutError()", False),
        ("aiokafka", "None", False),
        ("crawlstream.worker", "None", True),
    ],
)
def test_a_library_is_heard_only_for_an_unforeseen_exception(logger, error, shown):
    program = PROGRAM.format(logger=logger, error=error)
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert ("It failed" in result.stderr) == shown
