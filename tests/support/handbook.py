"""A small site whose articles a test edits between crawls. It answers 304 to a validator that is still good."""

import hashlib

from tests.support.sites import Reply, Site

_FILLER = "The harbour master keeps this page for every crew that moors here, and reads it again each spring."


class Handbook(Site):
    """`articles` maps a name to its sections' first sentences. The front page links to each, and all else is 404."""

    def __init__(self, **articles):
        self.articles = articles
        self.is_down = False
        self.gates = {}  # by name, an event that its answer waits for
        super().__init__(self._reply)

    def _reply(self, request):
        name = request.target.removeprefix("/")
        if self.is_down:
            return Reply("", 503)
        if name == "":
            links = "".join(f'<a href="/{each}">{each}</a>' for each in self.articles)
            body = f"<title>Handbook</title><nav>{links}</nav><main><h1>Handbook</h1><p>{_FILLER}</p></main>"
        elif name in self.articles:
            sections = (f"<h2>Part {n}</h2><p>{text} {_FILLER}</p>" for n, text in enumerate(self.articles[name]))
            body = f"<title>{name}</title><main><h1>{name}</h1>{''.join(sections)}</main>"
        else:
            return Reply("", 404)
        tag = f'"{hashlib.sha256(body.encode()).hexdigest()[:12]}"'
        gate = self.gates.get(name, 0)
        if request.headers.get("if-none-match") == tag:
            return Reply("", 304, {"ETag": tag}, gate)
        return Reply(body, headers={"Content-Type": "text/html", "ETag": tag}, after=gate)
