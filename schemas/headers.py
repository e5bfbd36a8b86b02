"""What an HTTP header can hold."""

import re

RENDERED = "x-crawlstream-rendered"  # in a page's record, it says that our browser rendered it

TOKEN = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")  # all but the tab
_PRODUCT = re.compile(r"\s*([\w-]+(?:\.[\w-]+)*)", re.ASCII)


def product_token(user_agent: str) -> str:
    """The name that robots.txt knows this User-Agent by, in lower case. Empty if it starts with none."""
    match = _PRODUCT.match(user_agent)
    return match[1].lower() if match else ""
