"""Reads a response in the test's own process."""

from crawlstream.agents.parse.reading import read_request
from crawlstream.agents.parse.request import ReadOptions, ReadRequest


def read_document(url, headers, body, *, token, want_text, want_link_text, want_anchors=False, cut=False):
    """For a 200 response, with no main content and no rules."""
    options = ReadOptions(token, text=want_text, link_text=want_link_text, anchors=want_anchors)
    return read_request(ReadRequest(url, 200, dict(headers), body, options, cut))
