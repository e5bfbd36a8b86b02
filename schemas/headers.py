"""What an HTTP header can hold."""

import re

TOKEN = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")  # all but the tab
