import pytest

from crawlstream.agents.parse.rules.dates import read_date
from crawlstream.agents.parse.rules.limits import RuleError
from crawlstream.agents.parse.rules.numbers import read_number
from tests.agents.parse.rules.helpers import same, value

# fmt: off
NUMBERS = {
    "42": 42, "$1,299.00": 1299.0, "1.299,00 €": 1299.0, "1\u202f299,5 €": 1299.5, "1\xa0299 Kč": 1299,
    "1\u2009234\u2009567": 1234567, "CHF 1’299.50": 1299.5, "₹1,29,999": 129999, "12,34,567.8": 1234567.8,
    "$1,299": 1299, "£2,500": 2500, "1,234,567": 1234567, "1.234.567": 1234567, "12,5 %": 12.5, "0.125": 0.125,
    "0,125": 0.125, "1234.567": 1234.567, "$.99": 0.99, "Rs.99": 99, "12,- €": 12, "CHF 12.–": 12, "Only 3 left.": 3,
    "-5": -5, "\u22125,5": -5.5, "-$5.00": -5.0, "$-5": -5, "- 5 €": -5, "–20%": -20, "Save: -€ 5": -5, "EUR -5": -5,
    "EUR-5": -5, "SKU-5": 5, "Price - 5": 5, "Price - $5": 5, "(12)": 12, "+7": 7, "1e3": 1000.0, "45 m²": 45,
    "5kg": 5, "５００円": 500, "١٢٫٥": 12.5, "007": 7, "\u200e$5": 5, "3-pack": 3, " ": None,
    "$173\u206449": 173.49, "$1,299\u206499": 1299.99, "1.299\u206400 €": 1299.0, "-5\u206450": -5.5,
    "1,2\u206399.00": 1299.0, "1\u20632\u20633": 123, "$1,2\u20633\u20634": 1234, "1.299,-": 1299, "S/.99": 99,
    "रु.99": 99, "\u20115": -5, "—5": -5, "-Rp 5": -5, "minus 5": -5, "-\u202a5\u202c": -5, "5 m": 5, "2 L": 2,
    "$5/m": 5, "$5 T-shirt": 5, "Reviews (12)": 12, "-.5": -0.5, "\n  -5\n": -5, "१२३": 123, "90 km/h": 90,
}
BAD_NUMBERS = {
    "two ways": ["1,299", "1.299", "1.299 €", "1,299 €", "R$ 5,299", "$1.299"],
    "more than one": ["Was 20, now 15", "4.5 out of 5", "10-20", "19€99", "1½", "19⁹⁹", "10\n200", "1/2",
                      "10\t200", "$19 ⁹⁹", "19₉₉", "$10 – $20", "10 to 20%"],
    "not one number": ["19 99", "1.2.3", "1,23,4", "12.05.2024", "1.299,00.5", "1,299.000,5", "173 49", "1 299 00",
                       "$1,299 99"],
    "multiplier": ["1.2k", "3M views", "1.5 million", "2 Mio. €", "5万", "5-", "5,00- €", "£1.2m", "$3T", "$5 MM",
                   "$50k/year", "50k/year", "₹5 Cr", "₹5L", "1,2 тыс.", "3 млн", "2 tys. zł", "1,5 milhões", "5 bn",
                   "12.50 DR", "5 TEUR", "2 लाख", "3百", "1.2m views", "5–"],
    "before its digits": ["▼ 2.3%", "二千500"],
    "in brackets": ["(12.50)", "($1,299)", "$(12)", "(12,50 €)", "(3.5%)"],
    "several elements": [
        "173\u206349", "$20\u206315.99", "5\u20631,299.00", "4.5\u20638", "4.5\u2063120", "10\u20643", "12.99\u20641",
        "12.5\u206412", "173\u2064490", "1,299\u206399",
    ],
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
    "March 5, 2024, 10:30 a.m. ET": "2024-03-05T10:30:00-05:00", "July 5, 2024 9am PT": "2024-07-05T09:00:00-07:00",
    "Tuesday 5 March 2024 at 8.30pm": "2024-03-05T20:30:00", "Mar 5, 2024 · 6 min read": "2024-03-05",
    "6 min read · Mar 5, 2024": "2024-03-05", "March 5, 2024 by Jan Smit": "2024-03-05",
    "March 5, 2024 10:30 | 3 comments": "2024-03-05T10:30:00", "5 March 2024, 10:30 at night": "2024-03-05",
    "2024-03-05 (updated)": "2024-03-05", "Tue 5 Mar 2024 10.30 GMT": "2024-03-05T10:30:00+00:00",
    "5 марта 2024": "2024-03-05", "Опубликовано 5 марта 2024 г., 10:30 MSK": "2024-03-05T10:30:00+03:00",
    "17 października 2023": "2023-10-17", "9 Ağustos 2022 Salı": "2022-08-09", "2024. március 5.": "2024-03-05",
    "5 tháng 3, 2024": "2024-03-05", "5 มีนาคม 2567": "2024-03-05", "٥ مارس ٢٠٢٤": "2024-03-05",
    "5 मार्च 2024": "2024-03-05", "5. maaliskuuta 2024": "2024-03-05", "5 Μαρτίου 2024": "2024-03-05",
    "mar., 5 abr. 2024": "2024-04-05", "5 mars 2024 à 14h30": "2024-03-05T14:30:00", "5 FEVRIER 2024": "2024-02-05",
    "2024年3月5日(火)": "2024-03-05", "5 Mai 2024 10:00 -0500": "2024-05-05T10:00:00-05:00",
    "2024年3月5日 下午3:04": "2024-03-05T15:04:00", "2024년 3월 5일 오후 3:04": "2024-03-05T15:04:00",
    "5 Mar '24": "2024-03-05", "Mar 5, ’98 10:00": "1998-03-05T10:00:00", "5 mars '24": "2024-03-05",
    "令和6年3月5日": "2024-03-05", "令和元年5月1日": "2019-05-01", "H31.4.30": "2019-04-30",
    "中華民國113年3月5日": "2024-03-05", "5 มีนาคม พ.ศ. 2567": "2024-03-05", "29 February 2567 BE": "2024-02-29",
    "วันที่ 25/03/2567": "2024-03-25", "5 March 1445": "1445-03-05", "9999-12-31": "9999-12-31",
    "": None,
}
BAD_DATES = {
    "another calendar": ["1403/01/15", "1403-02-31", "1445/09/15 هـ", "25/03/2567", "2567-03-05T10:00:00Z",
                         "5 March 2567", "113/03/05", "明治5年3月5日"],
    "two ways": ["01/02/2024", "1.2.2024", "13/01/24", "03/04/2025 · 6 min read", "5 listopada 2024"],
    "not a whole date": ["March 2024", "February 2023", "5 March", "5 Mar 24", "5 Mar '65", "3-5 May 2024",
                         "Monday, May 2024", "5 марта", "март 2024"],
    "two times": ["5 March 2024 10am - 2pm", "5 March 2024, 10:00–12:00"],
    "no one offset": ["5 March 2024 10:00 IST", "5 марта 2024 10:00 IST", "5 March 2024 10:00 CST | News"],
    "not a date": [
        "yesterday", "3 days ago", "10:30", "2024", "2024-03", "31/02/2024", "2023-02-29", "1709632800",
        "5 comments March 2024", "March 5, 2024 12", "5 March 2024 to 7 March 2024", "9" * 5000,
        "вчера", "March 5, 2024 | Updated March 7", "3 mars - 5 mai 2024", "5 mai 2024 - 7 juin",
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


@pytest.mark.parametrize(("language", "date"), [("pl", "2024-11-05"), ("hr", "2024-10-05")])
def test_the_language_of_the_page_tells_a_month_with_two_meanings(language, date):
    assert value(f"<html lang={language}><p>5 listopada 2024", {"css": "p", "steps": ["date"]}) == date


def test_a_thai_page_has_buddhist_years():
    assert value("<html lang=th><p>29/02/2567", {"css": "p", "steps": ["date"]}) == "2024-02-29"


def test_a_stated_order_does_not_hide_an_era_and_a_stated_format_is_gregorian():
    assert read_date("平成31年4月30日", "ymd") == "2019-04-30"
    assert read_date("1403/01/15", "%Y/%m/%d") == "1403-01-15"


@pytest.mark.parametrize("html", ["<span>3</span><span>1/2</span>", "3<span><b>1</b>/<b>2</b></span>"])
def test_a_fraction_stays_apart_from_its_whole_number(html):
    assert value(f"<p>{html}", {"css": "p"}) == "3 1/2"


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
