"""One element as Markdown: its blocks, inline marks, code, tables, formulas and deferred content."""

import html
import random
from urllib.parse import urldefrag, urljoin

import pytest
from markdown_it import MarkdownIt

from crawlstream.agents.parse.content.markdown import to_markdown
from crawlstream.agents.parse.dom import parse_html

READER = MarkdownIt().enable(["table", "strikethrough"])
CODE = "def f():\n    a = 1\n\n    return a"
LINES = CODE.split("\n")


def absolute(href):
    url = urldefrag(urljoin("http://h.test/d/p", href)).url
    return url if url.startswith("http") else None


def convert(source, selector="body"):
    return to_markdown(parse_html(f"<body>{source}").select_one(selector), absolute)


def each_line(template):
    return "".join(template.format(line=line, number=number) for number, line in enumerate(LINES, 1))


BLOCKS = [
    ("<h1>A</h1><p>b<br>c<br><br>d</p><hr><h6>e<br>f</h6>", "# A\n\nb  \nc\n\nd\n\n---\n\n###### e f"),
    ('<h2>A<a class="headerlink" href="#a">¶</a></h2>', "## A"),
    ('<h2><a href="#a">#</a> <a href="#a">A</a></h2>', "## A"),
    ("<h2>C #</h2><h3> </h3>", "## C \\#"),
    ("<ul><li>a<ol><li>b<li>c</ol><li>d<li></ul>", "- a\n  1. b\n  2. c\n- d"),
    ("<ol start=9><li><p>a<p>b<li>c<pre>x\n y</pre></ol>", "9. a\n\n   b\n10. c\n\n    ```\n    x\n     y\n    ```"),
    ("<blockquote><p>a<p>b</blockquote>c", "> a\n>\n> b\n\nc"),
    ("<details><summary>Why?</summary>Because.</details>", "Why?\n\nBecause."),
    ("<p>&nbsp;a&nbsp;b</p><p>&nbsp;</p><script>x</script><template>y</template>", "a b"),
    ("<b>a </b><i>b</i> <s>c</s> <code>d`e</code> <b>Note:</b>f", "**a** *b* ~~c~~ `` d`e `` Note:f"),
    ("10<sup>6</sup> H<sub>2</sub>O x<sup>n+1</sup> 1<sup>st</sup>", "10^6 H_2O x^(n+1) 1st"),
    ('<a href="../a (b)#c">a</a>', "[a](http://h.test/a%20%28b%29#c)"),
    ('<a href="mailto:a@h.test">a</a> <a href="tel:+1">b</a>', "[a](mailto:a@h.test) [b](tel:+1)"),
    ('<a href="javascript:x()">a</a> <a href="data:text/html,x">b</a>', "a b"),
    ('<a href="/c"><h2>Stool</h2><p>$5</p></a>', "## [Stool](http://h.test/c)\n\n$5"),
    ("<span>Stool</span><span>$5</span> <span>T</span><span>he</span>", "Stool $5 The"),
    ('<img alt="a]" src="data:," data-src="/i">', "![a\\]](http://h.test/i)"),
    ('<img data-src="/i"><noscript><img src="/i"></noscript><img src="/t" width="1">', "![](http://h.test/i)"),
    ('<picture><source srcset="/i 1x, /j 2x"><img></picture>', "![](http://h.test/i)"),
    ('<img src="/logo-transparent.png"><img src="/blank.png">', "![](http://h.test/logo-transparent.png)"),
    ('<img src="/loading.gif" data-echo="/i">', "![](http://h.test/i)"),
    ('<img src="/lazy.png" data-srcset="/i 1x">', "![](http://h.test/i)"),
    ("1<sup>1</sup>/<sub>2</sub> cups", "1 1/2 cups"),
    ('<a href="/a">10<sup>6</sup></a>', "[10^6](http://h.test/a)"),
    (
        "<span>3</span><span>1/2</span> 3<small>3\u20444</small> <b>3</b><sup>1</sup>/<sub>8</sub>",
        "3 1/2 3 3\u20444 **3** 1/8",
    ),
    ("3<span><span>1</span>/<span>2</span></span> 2<sup>1/2</sup> 11/16 <u>2</u>4/7", "3 1/2 2^(1/2) 11/16 24/7"),
    ("<ol><li value=5>a<li>b</ol>", "5. a\n6. b"),
    ("<ol reversed><li>a<ol><li>x</ol><li>b<li>c</ol>", "3. a\n   1. x\n2. b\n1. c"),
    ("<ol reversed start=10><li>a<li value=' 5'>b<li>c</ol>", "10. a\n5. b\n4. c"),
    ("<ul><li>a<ol><li value=5>b</ol></ul>", "- a\n\n  5. b"),
    ("<ol start=-1><li>a<li>b</ol>", "- -1. a\n0. b"),
    ("<ul><li><input type=checkbox checked> a<li><p><label><input type=checkbox>b</label></ul>", "- [x] a\n- [ ] b"),
    ("<ul><li><input type=checkbox id=fold><div>a</div><li><input>b</ul><input type=checkbox>c", "- a\n- b\n\nc"),
    ("<textarea readonly>a <b></textarea><textarea>c\n d</textarea>", "```\na <b>\n```\n\n```\nc\n d\n```"),
    ("<textarea>Your comment</textarea><textarea hidden>a\nb</textarea>", ""),
    ("<div><div><textarea readonly>a = 1</textarea></div><pre>a = 1</pre></div>", "```\na = 1\n```"),
    ('<amp-img src="/i" alt="a"><noscript><img src="/i"></noscript></amp-img>', "![a](http://h.test/i)"),
    ('<h2>The <a href="/t#a">anchor</a> element</h2>', "## The [anchor](http://h.test/t#a) element"),
    ('<h2 id="b">How to <a href="#a">link to a page</a></h2>', "## How to link to a page"),
    ('<h2 id="a">A <a href="#a">anchor</a></h2><h2>B <a class="anchor" href="#b">anchor</a></h2>', "## A\n\n## B"),
    ('<pre><span class="num">1</span>x = <span class="num">42</span></pre>', "```\nx = 42\n```"),
    ('<pre>a\n<span aria-hidden="true">  </span>b</pre>', "```\na\n  b\n```"),
]
TABLES = [
    ("<tr><td>404<td><pre>a</pre>", "404\n\n```\na\n```"),
    ("<tr><th>a<th>b<tr><td rowspan=0>c<td>d<tr><td>e", "| a | b |\n| --- | --- |\n| c | d |\n|  | e |"),
    ("<thead><tr><th rowspan=2>a<th>b<tbody><tr><td>c<td>d", "| a | b |\n| --- | --- |\n| c | d |"),
    ("<tr><th rowspan=2>a<th rowspan=2>b<tr><tr><td>c<td>d", "| a | b |\n| --- | --- |\n| c | d |"),
    ("<tr><th>a<th>b<tr><td>x|y<td><ul><li>c<li>d</ul>", "| a | b |\n| --- | --- |\n| x\\|y | • c • d |"),
    ("<tr><td rowspan=2>a<td colspan=2>b<tr><td>c<td>d", "| a | b |  |\n| --- | --- | --- |\n|  | c | d |"),
    ("<caption>T</caption><tr><th>a<td>b", "T\n\n|  |  |\n| --- | --- |\n| a | b |"),
    ("<tr><th>a<th>b<tr><td>c<td><pre>d\n e</pre>", "| a | b |\n| --- | --- |\n| c | `d e` |\n\n```\nd\n e\n```"),
    ("<tr><td>a<td><h1>b</h1><tr><td>c<td>d", "a\n\n# b\n\nc\n\nd"),
]
FORMULAS = [
    ("<math><msup><mrow><mi>a</mi><mo>+</mo><mi>b</mi></mrow><mn>2</mn></msup></math>", "${a+b}^{2}$"),
    ('<span data-math="a_1"></span> <span data-math="on">b</span><div data-latex="c"></div>', "$a_1$ b\n\n$$c$$"),
    ("<math-renderer>$a_1 * b$</math-renderer>", "$a_1 * b$"),
    ("<math><mfrac><mi>a</mi><msup><mi>b</mi><mn>2</mn></msup></mfrac></math>", "$\\frac{a}{b^{2}}$"),
    ('<math display="block" alttext="a_1"><mi>a</mi></math>', "$$a_1$$"),
    (
        '<span class="katex"><math><semantics><mi>π</mi><annotation encoding="application/x-tex">\\pi</annotation>'
        '</semantics></math><span class="katex-html">π</span></span>',
        "$\\pi$",
    ),
    ('<span class="MathJax">ab</span><script type="math/tex; mode=display">a<b</script>', "$$a< b$$"),
    ('<span class="math">\\(a_1 * b\\)</span>', "$a_1 * b$"),
    ('<script src="/mathjax.js"></script>so \\(a_1\\) <code>\\(b\\)</code>', "so $a_1$ `\\(b\\)`"),
]
DEFERRED = [
    (
        '<x-a><template shadowrootmode="open"><h2><slot name="t">No</slot></h2><slot></slot><p><slot name="u">c</slot>'
        '</template><p>b</p><span slot="t">a</span></x-a>',
        "## a\n\nb\n\nc",
    ),
    (
        '<x-a><template shadowrootmode="open"><x-b><template shadowrootmode="open">a <slot></slot> c</template>'
        "<slot></slot></x-b></template>b</x-a>",
        "a b c",
    ),
    (
        '<!--$?--><template id="B:0"></template><!--$-->Wait<!--/$-->ing<!--/$--><p>c</p>'
        '<div hidden id="S:0"><p>a</p><template id="P:1"></template></div><div hidden id="S:1"><p>b</p></div>',
        "a\n\nb\n\nc",
    ),
]
HIGHLIGHTED = [
    f'<figure class="highlight py"><table><tr><td class="gutter"><pre>1</pre><td><pre>{CODE}</pre></table></figure>',
    f'<pre><code class="hljs py">{CODE}</code></pre>',
    f'<div class="language-py"><span class="lang">py</span><pre>{CODE}</pre><div class="line-numbers">1 2</div></div>',
    '<div class="crayon-pre" data-lang="py">' + each_line("<div>{line}</div>") + "</div>",
    '<pre class="language-py">' + each_line("<div>{line}</div>") + "</pre>",
    '<pre data-lang="py">' + each_line("{line}<br>") + "<button>Copy</button></pre>",
    '<pre><code class="lang-py">' + each_line('<span class="line">{line}</span>') + "</code></pre>",
    '<pre><code class="lang-py">' + each_line('<span class="line">{line}</span>\n') + "</code></pre>",
    '<pre class="brush: py">' + each_line('<span class="line-number">{number}</span>{line}\n') + "</pre>",
    f'<div class="highlight-py"><button>Copy code</button><div><pre>{CODE}</pre></div></div>',
    f'<div class="language-py"><table><tr><td><pre>1\n2\n3\n4</pre><td><pre>{CODE}</pre></table></div>',
    '<table class="highlight" data-lang="py">'
    + each_line('<tr><td class="blob-num">{number}</td><td class="blob-code">{line}</td></tr>')
    + "</table>",
]


@pytest.mark.parametrize(("source", "markdown"), BLOCKS + FORMULAS + DEFERRED)
def test_html_becomes_markdown(source, markdown):
    assert convert(source) == markdown


@pytest.mark.parametrize(("rows", "markdown"), TABLES)
def test_tables(rows, markdown):
    assert convert(f"<table>{rows}</table>") == markdown


@pytest.mark.parametrize(
    ("icon", "text"),
    [
        ('<svg aria-label="Included"><path/></svg>', "Included"),
        ("<svg><title>No</title></svg>", "No"),
        ('<span title="Partly"><i class="fa fa-adjust"></i></span>', "Partly"),
        ('<img alt="Yes" src="data:,">', "Yes"),
        ('<img title="Yes" src="/i">', "![Yes](http://h.test/i)"),
        ('<i class="fa fa-check"></i>', "✓"),
        ('<svg><use href="#icon-cross"/></svg>', "✗"),
        ('<span class="material-icons">done</span>', "✓"),
        ('<i class="fa fa-star"></i>', ""),
        ('<svg aria-label="Yes"></svg> 5 GB', "5 GB"),
        ("<input type=checkbox checked disabled>", "[x]"),
    ],
)
def test_a_cell_that_holds_only_an_icon_has_its_name(icon, text):
    assert convert(f"<table><tr><th>a<th>b<tr><td>c<td>{icon}</table>").endswith(f"| c | {text} |")


def stack(name, *rows, below=True):
    """As KaTeX draws one part above another."""
    parts = "".join(f'<span><span class="pstrut"></span>{row}</span>' for row in rows)
    table = f'<span class="vlist-r"><span class="vlist">{parts}</span><span class="vlist-s">\u200b</span></span>'
    return f'<span class="{name}"><span class="vlist-t{" vlist-t2" * below}">{table}</span></span>'


@pytest.mark.parametrize(
    ("drawing", "tex"),
    [
        ("x" + stack("msupsub", "2", below=False), "x^{2}"),
        ("x" + stack("msupsub", "i"), "x_{i}"),
        ("x" + stack("msupsub", "i", "2"), "x_{i}^{2}"),
        (stack("mfrac", "b", "", stack("sqrt", "a", "<svg></svg>")), "\\frac{\\sqrt{a}}{b}"),
        (stack("op-limits", "i", "∑", "n"), "∑_{i}^{n}"),
        (stack("op-limits", '<span class="sizing">i</span>', "lim"), "lim_{i}"),
        (stack("accent", "x", '<span class="accent-body">^</span>'), "\\hat{x}"),
        (
            f'<span class="mtable">{stack("col-align-c", "a", "c")}{stack("col-align-c", "b", "d")}</span>',
            "\\begin{matrix}a & b \\\\ c & d\\end{matrix}",
        ),
        ('<span class="mathbb">R</span>\ue020=5%', "\\mathbb{R}\\not =5\\%"),
    ],
)
def test_katex_without_mathml_is_translated(drawing, tex):
    assert convert(f'<span class="katex"><span class="katex-html">{drawing}</span></span>') == f"${tex}$"


@pytest.mark.parametrize("source", HIGHLIGHTED)
def test_highlighted_code_keeps_its_lines_and_language(source):
    assert convert(source) == f"```py\n{CODE}\n```"


def test_a_fence_is_longer_than_any_in_the_code():
    assert convert("<pre>```\na\n```</pre>", "pre") == "````\n```\na\n```\n````"


def test_text_that_looks_like_markup_stays_text():
    pieces = [*"*_`[]()<>&#!|~-+=\\.:1a ", "amp;", "<b>", "```", "1. ", "---", "&#160;", "http://a"]
    tags = ["", "", "", "b", "i", "s", "code", "u", "a href=/x"]
    chance = random.Random(1)
    for _ in range(1500):
        source = ""
        for _ in range(chance.randint(1, 4)):
            text = html.escape("".join(chance.choices(pieces, k=chance.randint(1, 4))))
            tag = chance.choice(tags)
            source += f"<{tag}>{text}</{tag.split()[0]}>" if tag else text
        shown = parse_html(READER.render(convert(source))).text
        assert "".join(shown.split()) == "".join(parse_html(source).text.split()), source


@pytest.mark.parametrize("opening", ["<blockquote>", "<ul><li>", "<b><div>", "<table><tr><th>a<td>", "<math><msqrt>"])
def test_deep_nesting_keeps_its_text(opening):
    markdown = convert(opening * 2000 + "end")
    assert "end" in markdown
    assert "<" not in markdown
