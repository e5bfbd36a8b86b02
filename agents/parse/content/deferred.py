"""Puts content where a browser would show it: streamed React segments, and declarative shadow roots."""

from itertools import islice

from crawlstream.agents.parse.dom import Comment, Element, Node

_SHADOW_ROOTS = "template[shadowrootmode], template[shadowroot]"
_MAX_FALLBACK_NODES = 200


def place_deferred_content(root: Element) -> None:
    templates = list(root.iter_elements("template"))
    if not templates:
        return
    _place_streamed_segments(root, templates)
    # Inner roots go first, so that the slots which are left in a template are its own.
    one_for_each_host = {template.parent: template for template in reversed(root.select(_SHADOW_ROOTS))}
    for template in one_for_each_host.values():
        _open_shadow_root(template)


def _place_streamed_segments(root: Element, templates: list[Element]) -> None:
    """React sends a late part as a hidden `S:n`, which belongs at the boundary `B:n` or the placeholder `P:n`."""
    placeholders = {template.attr("id"): template for template in templates}
    for segment in root.select('[hidden][id*="S:"], table[hidden] [id*="S:"]'):
        prefix, _, number = (segment.attr("id") or "").rpartition("S:")
        boundary = placeholders.pop(f"{prefix}B:{number}", None)
        placeholder = boundary or placeholders.pop(f"{prefix}P:{number}", None)
        if placeholder is None or segment in placeholder.ancestors:
            continue
        if boundary is not None:
            _remove_fallback(boundary)
        placeholder.replace_with(segment)
        segment.unwrap()


def _remove_fallback(boundary: Element) -> None:
    """What is shown while the segment loads ends at the comment `/$`. Boundaries nest."""
    depth = 1
    fallback: list[Node] = []
    for node in islice(boundary.next_siblings, _MAX_FALLBACK_NODES):
        if isinstance(node, Comment) and node.data.startswith("$"):
            depth += 1
        elif isinstance(node, Comment) and node.data == "/$":
            depth -= 1
        if depth == 0:
            break
        fallback.append(node)
    if depth == 0:
        for node in fallback:
            node.extract()


def _open_shadow_root(template: Element) -> None:
    """The host's children fill the slots. Those without a slot stay, after the shadow root's content."""
    host = template.parent
    if not isinstance(host, Element):
        return
    assigned: dict[str, list[Node]] = {}
    for child in host.children:
        if child != template:
            name = child.attr("slot") if isinstance(child, Element) else None
            assigned.setdefault(name or "", []).append(child)
    slots = list(template.iter_elements("slot"))
    for fragment in template.children:
        template.insert_before(*fragment.children)
    template.extract()
    for slot in slots:
        nodes = assigned.pop(slot.attr("name") or "", [])
        if any(isinstance(node, Element) or node.text.strip() for node in nodes):
            slot.clear()
            slot.extend(nodes)
        slot.tag = "span"  # keeps its `slot` attribute, by which an outer root passes content inwards
