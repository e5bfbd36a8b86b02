"""The text, Markdown, properties and errors of PDF files."""

import random

import pytest
from markdown_it import MarkdownIt

from crawlstream.agents.parse.files import content, read_file
from crawlstream.agents.parse.files import pdf as pdf_reader
from tests.agents.parse.files.samples import IMAGE, lines, pdf

PROSE = "The harbour dues rise in April, and the board", "expects that traffic will not fall as a result."
SENTENCE = " ".join(PROSE)


def read(*pages, **more):
    return read_file("pdf", pdf(*pages, **more), cut=False)


def test_headings_paragraphs_lists_and_code():
    found = read(
        lines("Annual report", y=760, size=20)
        + lines("Dues", y=720, size=14)
        + lines(*PROSE)
        + lines("• Boats", "• Ships", y=660)
        + lines("1. Moor", "2. Pay", y=620)
        + lines("if late:", y=580, font="Code")
        + lines("fine(2 * due)", y=568, x=96, font="Code")
    )
    assert found.markdown == (
        f"# Annual report\n\n## Dues\n\n{SENTENCE}\n\n- Boats\n- Ships\n1. Moor\n2. Pay\n\n"
        "```\nif late:\n    fine(2 * due)\n```"
    )
    assert found.text.startswith(f"Annual report\nDues\n{PROSE[0]}\n")
    assert (found.title, found.errors) == ("Annual report", [])


def test_the_outline_names_headings_of_the_size_of_the_body():
    found = read(lines("1 Dues", "1.1 Small boats", *PROSE), outline=["Dues", "Small boats"])
    assert found.markdown == f"# 1 Dues\n\n## 1.1 Small boats\n\n{SENTENCE}"


def test_numbered_headings_of_one_size_nest():
    found = read(lines("2 Dues", y=780, size=14) + lines("2.1 Boats", y=740, size=14) + lines(*PROSE))
    assert found.markdown.startswith("# 2 Dues\n\n## 2.1 Boats\n")


@pytest.mark.parametrize(
    ("first", "second", "joined"),
    [
        ("They met at the har-", "bour in the morning.", "harbour"),
        ("It was a well-known and well-", "known port in its day.", "and well-known"),
        ("They came from Baden-", "Baden in the morning.", "Baden-Baden"),
        ("It is told on pages 12-", "14 of the first book.", "12-14"),
    ],
)
def test_a_divided_word_is_mended(first, second, joined):
    found = read(lines(first, second))
    assert joined in found.markdown and joined in found.text


def test_running_headers_go_and_a_paragraph_goes_on_over_a_page():
    bodies = [["It starts on one page and", "then it goes"], ["on over the next."], ["Third."], ["Fourth."]]
    found = read(
        *(
            lines("Harbour Board", y=800) + lines(*body) + lines(f"Report, page {number} of 4", y=40)
            for number, body in enumerate(bodies, 1)
        )
    )
    assert found.markdown == "It starts on one page and then it goes on over the next.\n\nThird.\n\nFourth."
    assert found.text.count("Harbour Board") == 4


def test_pages_that_are_alike_keep_their_content():
    found = read(*(lines(f"Berth {number} is free.", y=760) + lines(str(number), y=40) for number in (1, 2, 3)))
    assert found.markdown == "Berth 1 is free.\n\nBerth 2 is free.\n\nBerth 3 is free."


def test_two_columns_are_read_in_turn():
    found = read(lines("The left column starts", "here and carries") + lines("on to the right", "and ends.", x=320))
    assert found.markdown == "The left column starts here and carries on to the right and ends."


@pytest.mark.parametrize(
    "text",
    ["# of boats", "> 5 m", "+ VAT", "---", "a *b* _c_ `d` ~~e~~", "<b>x</b> &amp;", "[a](b) ![c](d)", "2024. A year"],
)
def test_text_stays_text(text):
    opening, inline, _ = MarkdownIt().enable("strikethrough").parse(read(lines(text)).markdown)
    assert opening.tag == "p" and [(each.type, each.content) for each in inline.children] == [("text", text)]


def test_properties_and_links():
    link = b"/Annots[<</Subtype/Link/Rect[70 695 300 712]/A<</S/URI/URI(../rates.html)>>>>]"
    info = b"/Title(Dues)/Author<FEFF00C5007300E5>/Subject(What\\nboats pay)/CreationDate(D:20240305103000+01'00')"
    found = read(lines("The rates"), info=info, catalog=b"/Lang(en-GB)", page_keys=link)
    assert (found.title, found.author, found.description, found.language) == ("Dues", "Åså", "What boats pay", "en-GB")
    assert (found.published_at, found.links) == ("2024-03-05T10:30:00+01:00", [("../rates.html", "The rates")])


@pytest.mark.parametrize(
    ("written", "expected"),
    [(b"D:20240305103000Z", "2024-03-05T10:30:00Z"), (b"D:20240305103000", "2024-03-05"), (b"D:20241345", None)],
)
def test_dates(written, expected):
    assert read(lines("x"), info=b"/CreationDate(%b)" % written).published_at == expected


def test_scans():
    assert read(IMAGE, IMAGE + lines("2", y=40)).errors == [
        "the PDF is scanned: its pages are images, and no OCR is done"
    ]
    partly = read(lines(*PROSE), IMAGE, b"")
    assert partly.markdown == SENTENCE
    assert partly.errors == ["the PDF is partly scanned: there is an image and no text on page 2"]
    recognised = read(IMAGE + b"3 Tr " + lines("Read by OCR"))
    assert (recognised.text, recognised.errors) == ("Read by OCR", [])
    assert "has no text" in read(b"").errors[0]


def test_only_a_password_for_opening_stops_the_reading():
    assert read(lines(*PROSE), password=b"").markdown == SENTENCE
    locked = read(lines(*PROSE), password=b"secret")
    assert locked.text is None and "is encrypted" in locked.errors[0]


@pytest.mark.parametrize("cut", [True, False])
@pytest.mark.parametrize("end", [20, 400, -12])
def test_a_file_that_stops_short_says_so(end, cut):
    assert "cut short" in read_file("pdf", pdf(lines(*PROSE))[:end], cut=cut).errors[0]


def test_limits_are_reported(monkeypatch):
    monkeypatch.setattr(pdf_reader, "MAX_PAGES", 2)
    found = read(lines("One."), lines("Two."), lines("Three."))
    assert (found.text, found.errors) == ("One.\n\nTwo.", ["the PDF was read only in part: 2 of its 3 pages"])
    monkeypatch.setattr(content, "MAX_TEXT_CHARS", 10)
    found = read(lines(*PROSE))
    assert found.text == found.markdown == SENTENCE[:10] and "only in part" in found.errors[0]


def test_damage_gives_text_or_an_error():
    whole = pdf(lines("Dues", y=740, size=20) + lines(*PROSE), IMAGE, outline=["Dues"], info=b"/Title(T)")
    chance = random.Random(1)
    for _ in range(300):
        body = bytearray(whole)
        for _ in range(chance.randint(1, 12)):
            body[chance.randrange(len(body))] = chance.choice(b"0123456789 /<>()-\xff\0")
        found = read_file("pdf", bytes(body), cut=False)
        assert found.text or found.errors
