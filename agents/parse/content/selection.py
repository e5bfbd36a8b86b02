"""Decides which blocks stay, from the model's probabilities and from rules that keep a document whole."""

from crawlstream.agents.parse.content import hints
from crawlstream.agents.parse.content.boxes import Box
from crawlstream.agents.parse.content.cleaning import HEADINGS
from crawlstream.agents.parse.content.markdown import BLOCK_TAGS
from crawlstream.agents.parse.content.page_type import PageType
from crawlstream.agents.parse.content.threads import adjust_for_thread
from crawlstream.agents.parse.dom import Element, Node

_THRESHOLDS = (0.32, 0.47, 0.65)  # by how many signs of a news story the page has
_AMID_SHARE = 0.55  # of a box's text: if this much is content, the rest of it stands amid content
_STORY_SHARE = 0.75  # of a story's content is in paragraphs
_PARAGRAPH_CHARS = 120
_TEASER_CHARS = 30
_OVERLOOKED = 0.05  # the least probability of a block that a rule may still bring back
_DOUBTFUL = 0.25  # the least probability of a block that stays only for standing amid content
_CARDS_TO_OTHER = 1.5
_CARDS_SHARE = 0.3

_PARTS = frozenset({"p", "pre", "table", "dl", "figure", "blockquote", *HEADINGS})
_TITLES = frozenset({"summary", *HEADINGS})
_HIDDEN = hints.BIT["hidden"]
_NOT_CONTENT = hints.CLUTTER | _HIDDEN
_NEVER_CARDS = hints.mask("menu footer sidebar related filter popup review comment unseen hidden action share")
_FOLDED = hints.mask("panel note <details>")
_SECTION = hints.BIT["section_of_prose"]


def choose_blocks(boxes: list[Box], blocks: list[Box], page_type: PageType) -> set[Box]:
    """A news story has teasers between its paragraphs. In any other document, a block amid content is content too."""
    is_article = page_type is PageType.ARTICLE
    is_prose = page_type is not PageType.PRODUCT and _is_mostly_paragraphs(blocks)
    is_story = is_article and is_prose
    # On a page where nothing looks like content, the best that it has is kept.
    best = max(block.probability for block in blocks)
    threshold = min(_THRESHOLDS[is_article + is_prose], best * 0.7)
    kept = {block for block in blocks if block.probability >= threshold}
    kept.update([block for block in blocks if block.tag == "pre" and not block.context & _NOT_CONTENT])
    kept.update(_overlooked_prose(blocks, kept))
    if not is_story:
        kept.update(_listed_cards(boxes[0], blocks, kept))
    _count_kept(boxes, kept)
    amid = _amid_content(boxes)
    kept.update([block for block in blocks if block in amid and _belongs(block, amid[block], is_story)])
    if is_story:
        kept = {block for block in kept if not _is_teaser(block)} or kept
    _keep_headings(blocks, kept)
    adjust_for_thread(boxes, blocks, kept)
    _count_kept(boxes, kept)
    return kept


def _overlooked_prose(blocks: list[Box], kept: set[Box]) -> list[Box]:
    """If the model leaves out more plain prose than all that it keeps, it has misread the page."""
    prose = [block for block in blocks if block.total_prose and block not in kept and not block.cards_chars]
    prose = [block for block in prose if not block.context & _NOT_CONTENT and block.probability > _OVERLOOKED]
    is_misread = sum(len(block.text) for block in prose) > sum(len(block.text) for block in kept)
    return prose if is_misread else []


def _listed_cards(page: Box, blocks: list[Box], kept: set[Box]) -> list[Box]:
    """A list of cards that is much of the page, and longer than all else that is kept, is what the page is for."""
    other_chars = sum(len(block.text) for block in kept if not block.cards_chars)
    enough = max(other_chars * _CARDS_TO_OTHER, page.total_chars * _CARDS_SHARE)
    return [block for block in blocks if block.cards_chars > enough and not block.context & _NEVER_CARDS]


def _is_mostly_paragraphs(blocks: list[Box]) -> bool:
    likely = [block for block in blocks if block.probability > 0.5]
    in_paragraphs = sum(len(block.text) for block in likely if block.tag in {"p", "div"})
    has_code = any(block.tag == "pre" for block in likely)
    return not has_code and in_paragraphs > sum(len(block.text) for block in likely) * _STORY_SHARE


def _is_teaser(block: Box) -> bool:
    """A line that is only the linked headline of another story."""
    is_headline = block.link_chars > max(_TEASER_CHARS, len(block.text) * 0.8) and "://" not in block.text
    return is_headline and block.tag in {"p", "div"}


def _count_kept(boxes: list[Box], kept: set[Box]) -> None:
    for box in boxes:
        box.total_kept = len(box.text) if box in kept else 0
        box.largest_kept = 0
    for box in boxes[:0:-1]:
        if box.total_kept:
            box.parent.total_kept += box.total_kept
            if not box.text:
                box.parent.largest_kept = max(box.parent.largest_kept, box.total_kept)


def _amid_content(boxes: list[Box]) -> dict[Box, int]:
    """The boxes that stand amid content, each with the hints that it has and that content has not."""
    amid: dict[Box, int] = {}
    for box in boxes:
        if box.total_kept and box.total_kept >= box.total_chars * _AMID_SHARE:
            amid[box] = 0
        elif box.parent in amid and _holds_one_document(box.parent, box):
            amid[box] = amid[box.parent] | box.hints
    return amid


def _holds_one_document(parent: Box, child: Box) -> bool:
    """False for a wrapper of the page's columns, whose content is nearly all in one child."""
    is_part = child.tag in _PARTS or bool(child.hints & (_SECTION | _FOLDED))
    return is_part or not parent.total_kept or parent.largest_kept < parent.total_kept * 0.9


def _belongs(block: Box, own_hints: int, is_story: bool) -> bool:
    unlinked_chars = len(block.text) - block.link_chars
    if block.tag == "pre":
        return True
    if block.tag == "footer" and block.parent.tag == "blockquote":
        return True
    if own_hints & _NOT_CONTENT:
        # A name alone does not take a paragraph out from among its neighbours.
        is_paragraph = block.tag == "p" and unlinked_chars >= _PARAGRAPH_CHARS and not block.link_chars
        has_neighbours = block.group.total_kept > block.group.total_chars * _AMID_SHARE
        return is_paragraph and has_neighbours and not own_hints & _HIDDEN and not is_story
    if block.tag == "table" or (own_hints | block.group.hints) & _FOLDED:
        return True
    if is_story:
        is_text = block.tag in {"p", "ul", "ol"} and unlinked_chars > block.link_chars
        return is_text and not own_hints and block.probability > _DOUBTFUL
    in_writing = bool((own_hints | block.parent.hints) & _SECTION) or block.parent.writing_chars > _PARAGRAPH_CHARS
    return in_writing or block.cards_chars > 0 or unlinked_chars > block.link_chars or block.probability > _DOUBTFUL


def _keep_headings(blocks: list[Box], kept: set[Box]) -> None:
    """A heading stays with the content below it, and the page's title stays in any case."""
    following = None
    for block in reversed(blocks):
        if block.tag in _TITLES and following in kept and not block.context & _NOT_CONTENT:
            kept.add(block)
        following = block
    titles = [block for block in blocks if block.tag == "h1" or block.parent.tag == "h1"]
    if titles and kept.isdisjoint(titles):
        kept.add(max(titles, key=lambda title: title.probability))
    elif not titles:
        kept.update([block for block in blocks if block.tag == "h2" and not block.context & _NOT_CONTENT][:1])


def remove_other_blocks(boxes: list[Box], kept: set[Box]) -> None:
    """A box without text, which may hold an image, stays if it stands amid content."""
    amid = _amid_content(boxes)
    holders = _image_holders(boxes, amid)
    removed: set[Box] = set()
    for box in boxes:
        if box.parent in removed:
            removed.add(box)
        elif not box.total_kept and box not in holders and box.parent is not box:
            removed.add(box)
            if box.parent.text:
                box.element.clear()  # the empty box still keeps the text before it apart from the text after
            else:
                box.element.extract()
        elif box.text and box not in kept:
            _remove_own_text(box)


def _image_holders(boxes: list[Box], amid: dict[Box, int]) -> set[Box]:
    holders = set()
    for box in reversed(boxes):
        if box.total_kept or amid.get(box, _NOT_CONTENT) & _NOT_CONTENT:
            continue
        is_picture = not box.total_chars or box.tag == "figure" or box.hints & hints.BIT["caption"]
        if is_picture or (box in holders and not box.total_link_chars):
            holders.add(box)
            if not box.parent.total_link_chars:
                holders.add(box.parent)
    return holders


def _remove_own_text(box: Box) -> None:
    """Leaves the boxes inside it, which may stand in inline elements."""
    if box.items:
        box.element.clear()
    pending: list[Node] = list(box.element.children)
    while pending:
        node = pending.pop()
        if not isinstance(node, Element):
            node.extract()
        elif node.tag not in BLOCK_TAGS:
            pending += node.children
