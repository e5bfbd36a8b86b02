import pytest

from crawlstream.schemas.domain_options import DomainOptions
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.option_checks import check_together
from crawlstream.schemas.options import JobOptions, check_options


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"weights": ["a=b=5", "c=-100"]}, (("a=b", 5), ("c", -100))),
        ({"weights": {"/news/": 3}}, (("/news/", 3),)),
        ({"weights": ["none"]}, ()),
        ({"domains": {"Bücher.DE.": {"Delay": "2s"}}}, (DomainOptions("xn--bcher-kva.de", 2.0),)),
        ({"domains": {"example": {"co": {"uk": {"weight": 2}}}}}, (DomainOptions("example.co.uk", weight=2.0),)),
        ({"revisit": "None"}, None),
        ({"max_rate": "0.5"}, 0.5),
    ],
)
def test_options_as_people_write_them(given, expected):
    assert list(check_options(given).values()) == [expected]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"weights": ["/news/"]}, "from -100 to 100"),
        ({"weights": {"a": 101}}, "from -100 to 100"),
        ({"weights": {"(": 1}}, "regular expression"),
        ({"domains": {"www.example.com": {"delay": 1}}}, "write example.com for www.example.com"),
        ({"domains": {"example.com": {"dely": 1}}}, "but not dely"),
        ({"domains": {"example.com": {"weight": 0}}}, "weight of example.com must be a number from 0.01"),
        ({"domains": {"a.com": {}, "A.com": {}}}, "given twice"),
        ({"domains": {"delay": 1}}, "a table for each domain"),
        ({"max_rate": "nan"}, "must be a number"),
        ({"revisit_only": "sources"}, "needs --revisit"),
        ({"revisit": 10, "revisit_max": 5}, "at least --revisit"),
    ],
)
def test_wrong_options_are_named(given, message):
    with pytest.raises(InputError, match=message):
        check_together(JobOptions(**check_options(given)))
