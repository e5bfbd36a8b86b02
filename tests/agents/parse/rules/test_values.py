import pytest

from crawlstream.agents.parse.rules.dates import read_date
from crawlstream.agents.parse.rules.limits import RuleError
from crawlstream.agents.parse.rules.numbers import read_number
from tests.agents.parse.rules.helpers import same

# fmt: off
NUMBERS = {
    "42": 42, "$1,299.00": 1299.0, "1.299,00 €": 1299.0, "1\u202f299,5 €": 1299.5, "1\xa0299 Kč": 1299,
    "1\u2009234\u2009567": 1234567, "CHF 1’299.50": 1299.5, "₹1,29,999": 129999, "12,34,567.8": 1234567.8,
    "$1,299": 1299, "£2,500": 2500, "1,234,567": 1234567, "1.234.567": 1234567, "12,5 %": 12.5, "0.125": 0.125,
    "0,125": 0.125, "1234.567": 1234.567, "$.99": 0.99, "Rs.99": 99, "12,- €": 12, "CHF 12.–": 12, "Only 3 left.": 3,
    "-5": -5, "\u22125,5": -5.5, "-$5.00": -5.0, "$-5": -5, "- 5 €": -5, "–20%": -20, "Save: -€ 5": -5, "EUR -5": -5,
    "EUR-5": -5, "SKU-5": 5, "Price - 5": 5, "Price - $5": 5, "(12)": 12, "+7": 7, "1e3": 1000.0, "45 m²": 45,
    "5kg": 5, "５００円": 500, "١٢٫٥": 12.5, "007": 7, "\u200e$5": 5, "3-pack": 3, " ": None,
}
BAD_NUMBERS = {
    "two ways": ["1,299", "1.299", "1.299 €", "1,299 €", "R$ 5,299", "$1.299"],
    "more than one": ["Was 20, now 15", "4.5 out of 5", "10-20", "19€99", "1½", "19⁹⁹", "10\n200", "1/2"],
    "not one number": ["19 99", "1.2.3", "1,23,4", "12.05.2024", "1.299,00.5", "1,299.000,5"],
    "multiplier": ["1.2k", "3M views", "1.5 million", "2 Mio. €", "5万", "5-", "5,00- €"],
    "not a number": ["Sold out", "NaN", "9" * 5000],
}
DATES = {
    "2024-03-05": "2024-03-05", "2024-03-05T10:00:00Z": "2024-03-05T10:00:00+00:00",
    "2024-03-05 10:00": "2024-03-05T10:00:00", "2024-03-05T10:00:00.5-0530": "2024-03-05T10:00:00.500000-05:30",
    "Tue, 05 Mar 2024 10:00:00 GMT": "2024-03-05T10:00:00+00:00", "5 Mar 2024 00:00 +0100": "2024-03-05T00:00:00+01:00",
    "March 5, 2024": "2024-03-05", "Posted on Tuesday, March 5th, 2024 at 3:04 pm EST": "2024-03-05T15:04:00-05:00",
    "5 March 2024 10:00 GMT+2": "2024-03-05T10:00:00+02:00", "Sept. 5, 2024": "2024-09-05", "05-Mar-2024": "2024-03-05",
    "5. März 2024 um 14:30 Uhr": "2024-03-05T14:30:00", "1er août 2024": "2024-08-01",
    "5 de marzo de 2024": "2024-03-05", "25/12/2024": "2024-12-25", "12/25/2024": "2024-12-25",
    "3/3/2024": "2024-03-03", "25.12.2024, 08:15": "2024-12-25T08:15:00", "2024/3/5": "2024-03-05",
    "2024年3月5日": "2024-03-05", "29 Feb 2024": "2024-02-29", "Tue Mar 5 10:00:00 2024": "2024-03-05T10:00:00",
    "": None,
}
BAD_DATES = {
    "two ways": ["01/02/2024", "1.2.2024", "13/01/24"],
    "not a whole date": ["March 2024", "February 2023", "5 March", "5 Mar 24", "3-5 May 2024", "Monday, May 2024"],
    "no one offset": ["5 March 2024 10:00 IST"],
    "not a date": [
        "yesterday", "3 days ago", "10:30", "2024", "2024-03", "31/02/2024", "2023-02-29", "1709632800",
        "5 comments March 2024", "March 5, 2024 12", "5 March 2024 to 7 March 2024", "9" * 5000,
    ],
}
# fmt: on


def rows(table):
    return [pytest.param(text, cause, id=text[:30]) for cause, texts in table.items() for text in texts]


@pytest.mark.parametrize(("text", "number"), NUMBERS.items())
def test_numbers(text, number):
    assert same(read_number(text), number)


@pytest.mark.parametrize(("text", "cause"), rows(BAD_NUMBERS))
def test_what_is_not_one_number_is_not_guessed(text, cause):
    with pytest.raises(RuleError, match=cause):
        read_number(text)


def test_a_stated_decimal_mark():
    assert [read_number(text, ",") for text in ("1,299", "1.299", "1.299,5", 1.5)] == [1.299, 1299, 1299.5, 1.5]
    assert [read_number(text, ".") for text in ("1,299", "1.299")] == [1299, 1.299]
    for text in ("12.50", "1,299.00"):
        with pytest.raises(RuleError, match="with ',' as its decimal mark"):
            read_number(text, ",")


@pytest.mark.parametrize(("text", "date"), DATES.items())
def test_dates(text, date):
    assert read_date(text) == date


@pytest.mark.parametrize(("text", "cause"), rows(BAD_DATES))
def test_what_is_not_one_day_is_not_guessed(text, cause):
    with pytest.raises(RuleError, match=cause):
        read_date(text)


@pytest.mark.parametrize(
    ("value", "formats", "date"),
    [
        ("01/02/2024", ["dmy"], "2024-02-01"),
        ("01/02/24 9:05 pm", ["mdy"], "2024-01-02T21:05:00"),
        ("2024-01-02", ["dmy"], "2024-01-02"),
        ("20240102", ["%Y%m%d"], "2024-01-02"),
        ("March 2024", ["%d %B %Y", "%B %Y"], "2024-03"),
        ("1.2.2024 10h +0100", ["%d.%m.%Y %Hh %z"], "2024-02-01T10:00:00+01:00"),
        (1709632800, ["unix"], "2024-03-05T10:00:00+00:00"),
        ("1709632800000", ["unix_ms"], "2024-03-05T10:00:00+00:00"),
    ],
)
def test_a_stated_date_format(value, formats, date):
    assert read_date(value, *formats) == date


@pytest.mark.parametrize(("value", "form"), [("12/25/2024", "dmy"), (1709632800000, "unix"), ("nan", "unix")])
def test_a_date_against_its_format_fails(value, form):
    with pytest.raises(RuleError, match=f"not a date as {form}"):
        read_date(value, form)
