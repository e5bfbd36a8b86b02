"""What a response says of its own uses, in its headers and `meta` elements."""

from crawlstream.agents.parse.document import Document
from crawlstream.agents.parse.usage.statements import (
    Statement,
    read_content_signal,
    read_content_usage,
    read_tdm_reservation,
)


def response_statements(
    headers: dict[str, str], document: Document, tdmrep: Statement | None = None
) -> list[Statement]:
    """`tdmrep` is what the origin's file says of the URL. It holds unless the response has a TDM reservation too."""
    found = []
    if "content-signal" in headers:
        found.append(Statement("header:content-signal", read_content_signal(headers["content-signal"])))
    if "content-usage" in headers:
        value = headers["content-usage"].replace("\n", ", ")
        found.append(Statement("header:content-usage", read_content_usage(value)))
    if tdm := _tdm_statement(headers, document) or tdmrep:
        found.append(tdm)
    if document.robots:
        is_image = (document.content_type or "").startswith("image/")
        directive = "noimageai" if is_image and "noimageai" in document.robots else "noai"
        if directive in document.robots:
            found.append(Statement(directive, {"ai_input": False, "ai_train": False}))
    return [each for each in found if each.preferences] if found else found


def _tdm_statement(headers: dict[str, str], document: Document) -> Statement | None:
    """TDMRep has the `meta` element supersede the header."""
    if document.tdm_reservation:
        return Statement("meta:tdm-reservation", read_tdm_reservation([document.tdm_reservation]))
    if "tdm-reservation" not in headers:
        return None
    preferences = read_tdm_reservation(headers["tdm-reservation"].replace("\n", ",").split(","))
    return Statement("header:tdm-reservation", preferences) if preferences else None
