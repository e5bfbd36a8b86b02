"""Where a redirect leads."""

import re

from crawlstream.schemas.http import Response
from crawlstream.schemas.urls import canonical

REDIRECT_STATUSES = frozenset((301, 302, 303, 307, 308))

_HIGH = re.compile("[\x80-\xff]")


def resolve_location(response: Response, url: str) -> None:
    """Sets `response.location` from the Location header of a redirect from `url`, or adds a note that says why not."""
    targets = set(response.headers.get("location", "").split("\n")) - {""}
    if len(targets) > 1:
        response.add_note("the Location headers disagree")
    elif targets:
        # Browsers escape the bytes one by one, whatever their encoding.
        response.location = canonical(_HIGH.sub(lambda byte: f"%{ord(byte[0]):02X}", targets.pop()), url)
        if response.location is None:
            response.add_note("the Location is not a valid http or https URL")
