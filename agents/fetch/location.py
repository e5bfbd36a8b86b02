"""Where a redirect leads."""

import re

from crawlstream.schemas.http import Response
from crawlstream.schemas.urls import canonical

REDIRECTS = frozenset((301, 302, 303, 307, 308))

_HIGH = re.compile("[\x80-\xff]")


def locate(fetched: Response, url: str) -> None:
    """Set `location` from the Location header of a redirect that came from `url`, or note why not."""
    targets = set(fetched.headers.get("location", "").split("\n")) - {""}
    if len(targets) > 1:
        fetched.add_note("the Location headers disagree")
    elif targets:
        # Browsers escape the bytes one by one, whatever their encoding.
        fetched.location = canonical(_HIGH.sub(lambda byte: f"%{ord(byte[0]):02X}", targets.pop()), url)
        if fetched.location is None:
            fetched.add_note("the Location is not a valid http or https URL")
