import pytest
from hypothesis import given

from tests.agents.parse.pages import SEEDED, read, soup


@pytest.mark.parametrize(
    ("html", "title"),
    [
        ("<title>\r\n A \t b </title>", "A b"),
        ("<title>a&nbsp;&amp; &copy 1 &notit; &#x263A;&#150;</title>", "a\xa0& © 1 ¬it; ☺–"),
        ("<TITLE lang=en>a <b>c</b> <!-- d --></TITLE\n>", "a <b>c</b> <!-- d -->"),
        ("<title>one</title><title>two</title>", "one"),
        ("<p>x<title>late</title>", "late"),
        ("<svg><title>icon</title></svg><title>page</title>", "page"),
        ("<title>page</title><svg><title>icon</title></svg>", "page"),
        ("<title>never closed<p>x", "never closed<p>x"),
        ("<svg><title>icon</title></svg><h1>Heading</h1>", None),
        ("<title> </title><title>two</title>", None),
    ],
    ids=ascii,
)
def test_title(html, title):
    assert read(html).title == title


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>3<sup>1</sup>/<sub>2</sub> <span>3</span><span>1/2</span> <b>2</b>4/7", "3 1/2 3 1/2 24/7"),
        ("<title>t</title><h1>One</h1>\n<p>two \n three<p>four", "One\ntwo three\nfour"),
        ("un<b>break</b>able <i> and </i> <a href=/a>on</a>", "unbreakable and on"),
        ("a<br>b<br><br>c<hr>d<div><div>e</div></div>f", "a\nb\nc\nd\ne\nf"),
        ("<ul><li>a<li>b</ul><dl><dt>c<dd>d</dl>", "a\nb\nc\nd"),
        ("<table><tr><th>a<th>b<tr><td>c<td>d</table>", "a b\nc d"),
        ("a<pre>\n  b  c\n\n d<br>e</pre>f  g", "a\n  b  c\n\n d\ne\nf g"),
        ("<pre>a <pre>b</pre>c</pre>d", "a\nb\nc\nd"),
        ("a<script>x</script><style>x</style><template>x</template><!--x--><iframe>x</iframe>b", "ab"),
        ("a<video>x</video><noscript>b</noscript><svg><title>x</title><text>c</text></svg>", "ab c"),
        ("<select><option>a<option>b</select><button>c</button><button>d</button>", "a\nb\nc d"),
        ("a&nbsp;&nbsp;b &lt;c&gt; d\0e", "a b <c> de"),
        ("<p hidden>a</p><p style='display:none'>b", "a\nb"),
        ("<frameset><frame src=a></frameset>", ""),
    ],
    ids=ascii,
)
def test_text(html, text):
    assert read(html).text == text


def test_long_text_has_no_seams():
    assert read("<p>" + "one  two \n<br> " * 40_000).text == "\n".join(["one two"] * 40_000)


@pytest.mark.parametrize(
    ("content_type", "text"),
    [("text/plain", "<b>a</b>  b\nc"), ("text/markdown", "<b>a</b>  b\nc"), ("text/css", None), ("image/png", None)],
)
def test_other_types(content_type, text):
    page = read("<b>a</b>  b\r\nc", content_type)
    assert (page.text, page.title) == (text, None)


def test_a_page_leaves_nothing_behind_for_the_next():
    # A table ends a paragraph only outside quirks mode, and the link is copied only if it does.
    page = "<!doctype html><p><a href=/a>one<table></table>two"
    alone = read(page)
    for before in ("<p>quirks", "<table><b><select><svg><a href='", "<frameset>", "<template><script><!--<script>"):
        read(before)
        assert read(page) == alone


@SEEDED
@given(soup(["<p>", "</p>", "<b>", "</b>", "<br>", "<li>", "<div>", "<a href=a>", " ", "\n", "\0", "x", "y", "&nbsp;"]))
def test_text_keeps_every_letter_and_no_spare_blank(html):
    text = read("<body>" + html).text
    assert [letter for letter in text if not letter.isspace()] == [letter for letter in html if letter in "xy"]
    assert all(line and line == " ".join(line.split()) for line in text.splitlines())
