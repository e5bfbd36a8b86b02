"""Rewrites each formula (MathML, KaTeX, MathJax, or an image of one) once, as TeX between dollar signs."""

import re

from crawlstream.agents.parse.content.katex import tex_of_drawing
from crawlstream.agents.parse.dom import Element, Node, Text

FORMULA_TAG = "tex-formula"

# The element that holds all the copies of one formula.
_WRAPPERS = ".katex-display, .katex, mjx-container, .mwe-math-element"
# What MathJax 2 draws beside the script that has the source.
_DRAWINGS = ".MathJax_Preview, .MathJax, .MathJax_Display, .MathJax_SVG, .MathJax_SVG_Display, .MathJax_CHTML"
_SOURCES = (
    ".math, .arithmatex, .math-container, math-renderer, img.latex, img.tex, span.katex,"
    " span[data-math], div[data-math], span[data-latex], div[data-latex]"
)
_DELIMITED = re.compile(r"\\\((.{1,2000}?)\\\)|\\\[(.{1,2000}?)\\\]|\$\$(.{1,2000}?)\$\$", re.DOTALL)
_DOLLARS = re.compile(r"\$([^$]+)\$")
_TYPESETTERS = re.compile("mathjax|katex", re.IGNORECASE)
# TeX ignores a space here, and with one no Markdown reader sees a tag or a link.
_LOOKS_LIKE_MARKUP = re.compile(r"<(?=[A-Za-z/!?])|\](?=\()")
_LAYOUTS = {
    "msup": "{0}^{{{1}}}",
    "msub": "{0}_{{{1}}}",
    "msubsup": "{0}_{{{1}}}^{{{2}}}",
    "mover": "\\overset{{{1}}}{{{0}}}",
    "munder": "{0}_{{{1}}}",
    "munderover": "{0}_{{{1}}}^{{{2}}}",
    "mfrac": "\\frac{{{0}}}{{{1}}}",
    "mroot": "\\sqrt[{1}]{{{0}}}",
    "semantics": "{0}",
}
_SCRIPTS = frozenset({"msup", "msub", "msubsup"})
_SEPARATORS = {"mtr": " & ", "mtable": " \\\\ ", "mfenced": ", "}
_ENCLOSURES = {"msqrt": "\\sqrt{{{}}}", "mtable": "\\begin{{matrix}}{}\\end{{matrix}}", "mfenced": "({})"}


def rewrite_script_formulas(root: Element) -> None:
    """Rewrites the formulas that can only be found while the page still has its scripts."""
    scripts = [each for each in root.iter_elements("script") if (each.attr("type") or "").startswith("math/tex")]
    if scripts:
        root.remove(_DRAWINGS)
    for script in scripts:
        script.replace_with(_formula(script.text, display="display" in (script.attr("type") or "")))
    page = root.parent or root  # the typesetter is often loaded in the head
    if any(_TYPESETTERS.search(script.attr("src") or "") for script in page.iter_elements("script")):
        _rewrite_delimited_text(root)


def rewrite_formulas(root: Element) -> None:
    for math in list(root.iter_elements("math")):
        if any(isinstance(ancestor, Element) and ancestor.tag == "math" for ancestor in math.ancestors):
            continue
        whole = math.closest(".katex-display") or math.closest(_WRAPPERS) or math
        display = math.attr("display") == "block" or whole.has_class("katex-display")
        if whole.parent is not None:
            whole.replace_with(_formula(_tex_of(math), display=display))
    for element in root.select(_SOURCES):
        if element.tag == "img" and element.attr("alt"):
            element.replace_with(_formula(element.attr("alt") or "", display=False))
        elif element.select_one(FORMULA_TAG) is None and (formula := _formula_in(element)) is not None:
            element.clear()
            element.append(formula)


def _formula_in(element: Element) -> Element | None:
    """From its text, from an attribute that a script would have typeset, or else from what KaTeX drew."""
    text = element.text.strip()
    stated = element.attr("data-math") or element.attr("data-latex") or ""
    match = _DELIMITED.fullmatch(stated or text) or _DOLLARS.fullmatch(stated or text)
    if match:
        return _matched_formula(match)
    if stated and (not text or element.select_one(".katex") is not None):
        return _formula(stated, display=element.tag == "div" or element.select_one(".katex-display") is not None)
    drawing = element.select_one(".katex-html") if element.has_class("katex") else None
    if drawing is None:
        return None
    return _formula(tex_of_drawing(drawing), display=element.closest(".katex-display") is not None)


def _rewrite_delimited_text(root: Element) -> None:
    """A page that loads a typesetter has its formulas in the text, between TeX's delimiters."""
    for node in [node for node in root.descendants if isinstance(node, Text)]:
        matches = list(_DELIMITED.finditer(node.data))
        parent = node.parent
        if not matches or not isinstance(parent, Element) or parent.closest(f"pre, code, script, style, {FORMULA_TAG}"):
            continue
        text = node.data
        start = 0
        for match in matches:
            node.insert_before(Text(text[start : match.start()]), _matched_formula(match))
            start = match.end()
        node.data = text[start:]


def _matched_formula(match: re.Match[str]) -> Element:
    return _formula(match[match.lastindex or 0], display=match.lastindex != 1)


def _formula(tex: str, *, display: bool) -> Element:
    tex = " ".join(tex.split())
    dollars = "$$" if display else "$"
    return Element(FORMULA_TAG, None, [Text(f"{dollars}{tex}{dollars}" if tex else "")])


def formula_markdown(formula: Element) -> str:
    return _LOOKS_LIKE_MARKUP.sub(r"\g<0> ", " ".join(formula.text.split()))


def _tex_of(math: Element) -> str:
    """The author's own TeX where it is given. Otherwise the MathML is translated, children before parents."""
    annotation = math.select_one('annotation[encoding*="tex" i]:not([encoding^="text/" i])')
    if annotation is not None:
        return annotation.text
    if source := math.attr("alttext") or math.attr("data-latex"):
        return source
    translated: dict[Node, str] = {}
    for element in reversed(list(math.iter_elements(include_self=True))):
        children = [child for child in element.children if child in translated or child.text.strip()]
        parts = [translated.pop(child) if child in translated else child.text.strip() for child in children]
        if element.tag in _SCRIPTS and parts and _is_row(children[0]):
            parts[0] = f"{{{parts[0]}}}"
        if element.tag in _LAYOUTS:
            tex = _LAYOUTS[element.tag].format(*parts, "", "", "")
        else:
            tex = _ENCLOSURES.get(element.tag, "{}").format(_SEPARATORS.get(element.tag, "").join(parts))
        translated[element] = tex
    return translated[math]


def _is_row(node: Node) -> bool:
    """Without braces, an exponent would belong to the row's last term alone."""
    return isinstance(node, Element) and node.tag == "mrow" and len(node) > 1
