"""Selectors find what Lexbor finds, whose syntax users write."""

import pytest
from selectolax.lexbor import LexborHTMLParser

from crawlstream.agents.parse import dom, selectors

PAGE = """<!doctype html><body id=0><p id=1 title=':empty'> </p><p id=2></p><p id=3>Ab<b id=4>cd</b>e"f</p>
<ul id=5><li id=6 class='a b'>One (1)<li id=7 class=a:empty>Größe<li id=8><!-- c --></ul>
<input id=9 placeholder=x><input id=10 type=checkbox checked disabled><a id=11 href=/x.PDF>it's</a>"""


@pytest.mark.parametrize(
    "selector",
    [
        'p:lexbor-contains("b")',
        'p:lexbor-contains("cd")',
        'p:lexbor-contains("aB" i)',
        "p:LEXBOR-CONTAINS(Ab) > b",
        r'p:lexbor-contains("e\"f")',
        'a:lexbor-contains("it\'s")',
        'li:lexbor-contains("(1)") + li',
        r"li:lexbor-contains('Gr\f6 ße')",
        'li:not(:lexbor-contains("One"))',
        'ul:has(li:lexbor-contains("One")), p:lexbor-contains("Ab")',
        "p:empty, li:empty",
        "p:blank",
        "[title=':empty']",
        r".a\:empty",
        ":placeholder-shown",
        "input:checked:disabled",
        'a[href$=".pdf" i]',
        "LI:nth-child(2n+1)",
        "p:first-of-type ~ p:last-of-type",
        "li:where(.a, .c).b",
    ],
)
def test_the_same_elements(selector):
    tree = dom.parse_html(PAGE)
    found = [element.attr("id") for element in selectors.select(tree, selector)]
    assert found == [node.id for node in LexborHTMLParser(PAGE).css(selector)]
    assert selectors.without_marks(tree.html) == dom.parse_html(PAGE).html
