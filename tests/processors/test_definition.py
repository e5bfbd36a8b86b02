"""A declaration that cannot work is refused when its module is imported."""

import subprocess
import sys

import pytest

from crawlstream import processors
from crawlstream.processors import processor
from crawlstream.schemas.errors import InputError


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "price drops"}, "name must be up to 60 letters"),
        ({"name": "../up"}, "name must be"),
        ({"name": "a.b"}, "name must be"),
        ({"reads": "crawl.pages"}, "without the prefix"),
        ({"reads": ["pages", "links"]}, "one topic"),
        ({"reads": "urls"}, "not an output. Read pages, links"),
        ({"writes": ["pages"]}, "crawl's own"),
        ({"writes": ["seen-changelog"]}, "crawl's own"),
        ({"writes": "seeds"}, "Use context.submit"),
        ({"writes": ["other.failed"]}, "must be up to 60"),
        ({"ttl": "soon"}, "ttl must be"),
        ({"timeout": 0}, "timeout must be"),
        ({"timeout": float("nan")}, "timeout must be"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        processor(**{"name": "p", "reads": "pages"} | arguments)


def test_bad_functions():
    def generator(record, context):
        yield record

    with pytest.raises(InputError, match="cannot yield"):
        processor("p", reads="pages")(generator)
    with pytest.raises(InputError, match="two arguments"):
        processor("p", reads="pages")(lambda record: None)


def test_the_public_names_and_that_they_load_no_faust():
    assert {"processor", "Context", "Page", "Links", "Unfetched", "Event", "Change", "Document"} <= {
        *processors.__all__
    }
    subprocess.run(
        [sys.executable, "-c", "import crawlstream.processors, sys; assert 'faust' not in sys.modules"], check=True
    )
