"""Arguments, good and bad, as far as they are judged without Kafka."""

import contextlib
import tracemalloc
from datetime import date, timedelta

import pytest

from crawlstream import Client, InputError, Seed
from crawlstream.client.options import read_options
from crawlstream.client.seeds import SeedBuffer
from crawlstream.jobs.seeds import SeedInput

URL = "https://example.com/"


@pytest.fixture
def buffer():
    with contextlib.closing(SeedBuffer(lambda: None)) as made:
        yield made


@pytest.mark.parametrize(
    ("urls", "seeds"),
    [
        (URL, [Seed(URL)]),
        (Seed(URL, priority=2), [Seed(URL, priority=2)]),
        ({"url": URL, "meta": {"on": date(2026, 3, 1)}}, [Seed(URL, meta={"on": "2026-03-01"})]),
        ({URL}, [Seed(URL)]),
        ([URL, {"url": "a\udc80", "refetch": True}], [Seed(URL), Seed("a\udc80", refetch=True)]),
        ((), []),
    ],
    ids=["text", "seed", "dict", "set", "mixed", "none"],
)
def test_seeds_are_one_or_many(buffer, urls, seeds):
    buffer.extend(urls)
    assert list(buffer.read()) == seeds


@pytest.mark.parametrize(
    ("urls", "message"),
    [
        (None, "Seed 1 cannot be used: it must be a URL as text, a Seed or a dict, not NoneType"),
        (URL.encode(), "Seed 1 .* not bytes"),
        ([URL, [URL]], "Seed 2 .* not list"),
        ({"link": URL}, "unknown field `link`"),
        ({"meta": {}}, "missing required field `url`"),
        (Seed(URL, priority="high"), "got `str` - at `..priority`"),
        ({"url": URL, "meta": {"a": object()}}, "its meta cannot be written as JSON .*object"),
        ({"url": URL, "job": "a/b"}, "its job must be printable text without slashes"),
        ("ftp://me:secret@example.com/", "The seed 'ftp://(?!.*secret).*' is not valid: only http and https"),
        (["", "a b"], "None of the seeds is a valid URL"),
    ],
    ids=["none", "bytes", "nested", "key", "no-url", "priority", "meta", "job", "invalid", "all-invalid"],
)
def test_bad_seeds(buffer, urls, message):
    with pytest.raises(InputError, match=message):
        buffer.extend(urls)
        buffer.scan(print)


def test_a_generator_is_not_held_in_memory(buffer):
    def seeds():
        shared = {"url": URL, "meta": {"filling": "x" * 2000}}
        for number in range(10_250):
            shared["meta"]["number"] = number
            yield shared

    tracemalloc.start()
    try:
        buffer.extend(seeds())
        assert [seed.meta["number"] for seed in buffer.read()] == list(range(10_250))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 2**20  # of 20 MiB


def test_seeds_name_a_job_as_on_the_command_line(buffer):
    urls = [f"{URL}{number}" for number in range(1000)]
    buffer.extend(iter(urls))
    assert buffer.scan(print) == SeedInput(urls, None).scan(print)


def test_options_take_python_values():
    given = {"delay": timedelta(milliseconds=250), "max_depth": None, "max_pages": None, "keep": [], "max_body": "1KB"}
    assert read_options(given) == {"delay": 0.25, "max_depth": None, "keep": (), "max_body": 1000}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_dept": 1}, "max_dept is not a job option; did you mean max_depth?"),
        ({"delay": -1}, "delay must be 0 seconds or more, not -1"),
        ({"sitemaps": "no"}, "sitemaps must be true or false, not 'no'"),
        ({"job": ""}, "A job's name must be printable text without slashes, not ''"),
    ],
    ids=["unknown", "range", "type", "name"],
)
def test_bad_options(broker, arguments, message):
    with pytest.raises(InputError) as caught:
        Client(broker.address).submit(URL, **arguments)
    assert str(caught.value) == message


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"brokers": 9092}, "brokers must be text or a list of texts, not int"),
        ({"brokers": ["127.0.0.1:port"]}, "brokers must be host:port"),
        ({"prefix": "a b"}, "prefix must be up to 100 letters"),
        ({"kafka_config": ["a.b=c"]}, "kafka_config must be a path or a mapping, not list"),
        ({"kafka_config": "absent.properties"}, "Cannot read absent.properties"),
        ({"kafka_config": {"security.protocol": "TLS"}}, r"kafka_config\['security.protocol'\]: .* must be one of"),
        ({"kafka_config": {"security.protocol": "SASL_SSL"}}, "kafka_config: .* needs sasl.mechanism"),
    ],
    ids=["port", "list", "prefix", "type", "file", "value", "incomplete"],
)
def test_bad_settings(broker, arguments, message):
    with pytest.raises(InputError, match=message), Client(**{"brokers": broker.address} | arguments):
        pass
