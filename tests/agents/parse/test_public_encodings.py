"""html5lib's encoding tests. Each difference that is pinned here is explained in docs/html-and-charsets.md."""

import re

from tests.agents.parse.pages import read
from tests.support.suites import suite


def test_html5lib():
    cases = [
        (path.name, number, body, name.decode().lower())
        for path in sorted(suite("html5lib-encoding").glob("*.dat"))
        for number, (body, name) in enumerate(re.findall(rb"(?s)#data\n(.*?)\n#encoding\n(\S+)", path.read_bytes()), 1)
    ]
    assert len(cases) == 82
    different = {(file, number): ours for file, number, body, name in cases if (ours := read(body).encoding) != name}
    assert different == {}
