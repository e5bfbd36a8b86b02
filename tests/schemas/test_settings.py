"""What users type: options, settings, the job file and the Kafka file."""

import pytest

from crawlstream.failures import printable
from crawlstream.jobs.definition import choose_name
from crawlstream.jobs.jobfile import read_job_file
from crawlstream.jobs.seeds import SeedInput
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.options import JobOptions, check_options
from crawlstream.schemas.settings import Settings, as_variables, read_settings
from crawlstream.streams.security import read_kafka_config

JOB = '# Caf\u00e9\njob = "caf\u00e9"\ndelay = "250ms"\nmax-pages = 1_000\nexclude = \'\\.pdf$\'\nkeep = ["text"]\n'


def test_the_defaults():
    options = JobOptions()
    assert (options.scope, options.delay, options.concurrency, options.timeout, options.retries) == (
        "host",
        1,
        4,
        60,
        3,
    )
    assert (options.max_body, options.sitemaps, options.keep) == (10 * 2**20, True, ("body", "text", "links"))
    settings = read_settings({}, {})
    assert (settings.prefix, str(settings.state), settings.http) == ("crawl", ".crawlstream", ("127.0.0.1", 6066))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("delay", value) for value in ("nan", float("inf"), True, "1,5", "")),
        *(("max_pages", value) for value in (0, 1.5, True, "1e3", "-1")),
        ("scope", "site"),
        ("delay", 10**400),
        ("max_body", "9" * 400),
        ("timeout", 0),
        ("max_body", "1TB"),
        ("user_agent", "a\r\nCookie: b"),
        ("content_types", "html"),
        ("sitemaps", "no"),
        ("keep", "everything"),
        ("include", [1]),
    ],
)
def test_a_wrong_option_is_named(key, value):
    with pytest.raises(InputError, match=f"^{key} must"):
        check_options({key: value})


def test_a_flag_beats_a_variable_and_workers_get_the_same_settings():
    variables = {"CRAWLSTREAM_PREFIX": "theirs", "CRAWLSTREAM_BROKERS": "kafka://a, b:1", "CRAWLSTREAM_RETENTION": "-1"}
    settings = read_settings({"prefix": "mine", "http": "[::1]:80", "allow_networks": "10.1.2.3/8 ::1"}, variables)
    assert (settings.prefix, settings.brokers) == ("mine", "a:9092,b:1")
    for each in settings, Settings():
        assert read_settings({}, as_variables(each)) == each


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_job_file_as_editors_save_it(tmp_path, encoding, line_end):
    (path := tmp_path / "job.toml").write_bytes(JOB.replace("\n", line_end).encode(encoding))
    expected = {"delay": 0.25, "max_pages": 1000, "exclude": ("\\.pdf$",), "keep": ("text",)}
    assert read_job_file(path) == ("caf\u00e9", expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_page = 5", "did you mean max_pages"),
        ("delay = 1\nscope = any", "line 2.*Text needs quotes"),
        ("scope = \u201cany\u201d", "straight quotes"),
        ('include = "\\d"', "single quotes"),
        ("[job]\ndelay = 1", r"not under \[job\]"),
        ("max_pages = 1\nmax-pages = 2", "twice"),
        ("delay =\xa01", "no-break space"),
        ("```toml\ndelay = 1\n```", "Markdown fence"),
        ("job = 5", "job must be printable text"),
    ],
)
def test_a_wrong_job_file_is_explained(tmp_path, text, message):
    (path := tmp_path / "job.toml").write_text(text)
    with pytest.raises(InputError, match=f"job.toml.*{message}"):
        read_job_file(path)


def test_a_kafka_file_written_for_java_reaches_both_libraries(tmp_path):
    (path := tmp_path / "kafka.properties").write_text(
        "# ours\r\nsecurity.protocol = sasl_plaintext\r\nsasl.mechanisms=PLAIN\r\n"
        'sasl.jaas.config=x.PlainLoginModule required username="me" password="a=b#c";\r\n'
    )
    config = read_kafka_config(path)
    assert config.for_librdkafka()["sasl.password"] == config.for_aiokafka()["sasl_plain_password"] == "a=b#c"
    assert "a=b#c" not in repr(config)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s3cret", "line 1: expected name=value"),
        ("security.protocol=s3cret", "must be one of"),
        ("ssl.truststore.password=s3cret", "not supported"),
        ("security.protocol=SASL_SSL\nsasl.password=s3cret", "needs sasl.mechanism"),
        ("sasl.username=me\nsasl.password=s3cret", "needs security.protocol"),
    ],
)
def test_a_wrong_kafka_file_is_explained_without_its_secrets(tmp_path, text, message):
    (path := tmp_path / "kafka.properties").write_text(text)
    with pytest.raises(InputError, match=message) as raised:
        read_kafka_config(path)
    assert "s3cret" not in str(raised.value)


def test_a_job_is_named_by_the_flag_else_by_its_seeds_else_after_them(tmp_path):
    def name(given, *jobs, **options):
        (path := tmp_path / "seeds").write_text("".join(f'{{"url": "a.test", "job": {job}}}\n' for job in jobs))
        return choose_name(given, SeedInput([], path).scan(print), options)

    assert (name("flag", '"one"', '"two"'), name(None, '"one"', "null")) == ("flag", "one")
    assert name(None, "null") == "a.test-21c5d176" != name(None, "null", delay=2)
    with pytest.raises(InputError, match="several jobs"):
        name(None, '"one"', '"two"')


def test_text_from_the_web_cannot_steer_a_terminal():
    assert printable("caf\u00e9\x1b[2J\r\x9b") == "caf\u00e9\\x1b[2J\\r\\x9b"
