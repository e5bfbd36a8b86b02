"""Chunks of Markdown: examples, and properties of seeded random documents."""

import itertools
import random
import re

import pytest

from crawlstream.agents.parse.content.chunks import split_into_chunks

URL = "https://a.test/"


def split(markdown, size=100):
    return [(chunk["headings"], chunk["text"]) for chunk in split_into_chunks(markdown, URL, size)]


def ids(markdown, size=100, url=URL):
    return [chunk["id"] for chunk in split_into_chunks(markdown, url, size)]


def test_chunks_follow_the_headings():
    assert split("Intro\n\n# A\n\n## B\n\nb\n\n## Empty\n\n## C#\n\nc\n\nD\n===\nd\n") == [
        ([], "Intro"),
        (["A", "B"], "# A\n\n## B\n\nb"),
        (["A", "Empty"], "## Empty"),
        (["A", "C#"], "## C#\n\nc"),
        (["D"], "D\n===\nd"),
    ]
    assert split(" \n") == []


def test_headings_are_plain_text():
    [(headings, _)] = split(r"## [The `a*b*`](https://a.test/x_(y)) **new** \*way\* ##")
    assert headings == ["The a*b* new *way*"]


@pytest.mark.parametrize(
    "code", ["```sh\n# a\n```", "~~~\n```\n# a\n~~~", "````\n```\n# a\n```\n````", "```\n    ```\n# a\n```", "```\n# a"]
)
def test_a_line_of_code_is_no_heading(code):
    assert split(code) == [([], code)]


def test_a_heading_stays_with_the_start_of_a_long_paragraph():
    assert split("# A\n\n" + "One sentence. " * 20)[0][1].startswith("# A\n\nOne sentence.")


def test_each_part_of_long_code_is_fenced_and_of_a_long_table_has_the_header():
    rows = [f"    line({number})" for number in range(40)]
    parts = [text.split("\n") for _, text in split("\n".join(["```py", *rows, "```"]))]
    assert len(parts) > 1 and all((part[0], part[-1]) == ("```py", "```") for part in parts)
    assert [row for part in parts for row in part[1:-1]] == rows
    header = ["| n | m |", "| --- | --- |"]
    rows = [f"| {number} | x |" for number in range(40)]
    parts = [text.split("\n") for _, text in split("\n".join(header + rows))]
    assert len(parts) > 1 and all(part[:2] == header for part in parts)
    assert [row for part in parts for row in part[2:]] == rows


def test_an_id_depends_on_the_url_the_headings_and_the_text():
    [one] = ids("# A\n\n## B\n\nb")
    assert ids("New.\n\n# A\n\n## B\n\nb")[1] == one
    assert ids("# A\n\n## B\n\nb", url=URL + "x") != [one]
    assert ids("# A\n\na\n\n## B\n\nb")[1] != ids("# Z\n\na\n\n## B\n\nb")[1]
    assert len(set(ids("# A\n\na\n\n" * 3))) == 3


def random_blocks(chance):
    """Pairs of a kind and its Markdown. Every word that starts with w occurs once."""
    numbers = itertools.count()

    def words(most):
        return " ".join(f"w{next(numbers)}{chance.choice('é語x😀')}" for _ in range(chance.randint(1, most)))

    def rows(pattern):
        return "".join(pattern.format(words(5)) for _ in range(chance.randint(1, 12)))

    makers = [
        ("heading", lambda: f"{'#' * chance.randint(1, 4)} {words(4)}"),
        ("prose", lambda: words(80)),
        ("prose", lambda: rows("- {}\n").rstrip()),
        ("whole", lambda: "```py\n" + rows("# {}\n\n") + "```"),
        ("whole", lambda: "- ```\n" + rows("  {}\n\n") + "  ```"),
        ("whole", lambda: "| a | b |\n| --- | --- |\n" + rows("| {} | x |\n").rstrip()),
    ]
    return [(kind, make()) for kind, make in chance.choices(makers, k=chance.randint(1, 25))]


@pytest.mark.parametrize("seed", range(60))
def test_properties(seed):
    chance = random.Random(seed)
    size = chance.choice([100, 170, 400, 2000])
    blocks = random_blocks(chance)
    markdown = "\n\n".join(text for _, text in blocks)
    chunks = split_into_chunks(markdown, URL, size)
    texts = [chunk["text"] for chunk in chunks]
    assert all(text.strip() and len(text) <= size for text in texts)
    assert re.findall(r"w\d+", "\n".join(texts)) == re.findall(r"w\d+", markdown)
    for kind, block in blocks:
        if kind == "whole" and len(block) <= size:
            assert any(block in text for text in texts)

    for block in [text for kind, text in blocks if kind == "prose"][:3]:
        first_word = re.search(r"w\d+.", block)[0]
        [section] = [chunk["headings"] for chunk in chunks if first_word in chunk["text"]]
        edited = split_into_chunks(markdown.replace(block, block + " and more" * 30), URL, size)
        assert edited != chunks
        assert [each for each in edited if each["headings"] != section] == [
            each for each in chunks if each["headings"] != section
        ]


def test_any_text_fits_and_loses_no_letter():
    chance = random.Random(0)
    tokens = [
        "\n",
        "\n",
        "\n\n",
        "\r\n",
        "```",
        "~~~",
        "# ",
        "|",
        "|-|",
        "> ",
        "- ",
        " ",
        "===",
        "z" * 150,
        "a\u0301" * 9,
    ]
    tokens.append("e" + "\u0301" * 120)
    for _ in range(500):
        markdown = "".join(chance.choices(tokens, k=40))
        texts = [text for _, text in split(markdown)]
        assert all(text.strip() and len(text) <= 100 for text in texts)
        assert "".join(texts).count("z") == markdown.count("z")
