"""Hash routes, `#/x` and `#!/x`: the one kind of fragment that a URL keeps, and only where the job renders it."""

from crawlstream.schemas.access import RENDERING
from crawlstream.schemas.domain_tables import covering_names
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.urls import hostname_of, without_route


class RenderedSites:
    """Says which URLs a job renders, by its own option and its `[domains]` tables."""

    def __init__(self, options: JobOptions) -> None:
        self._default = options.render in RENDERING
        self._tables = {table.name: table.render in RENDERING for table in options.domains if table.render is not None}
        self.has_any = self._default or any(self._tables.values())

    def page_url(self, url: str) -> str:
        """The URL without its route, unless that is a page of its own."""
        if "#" not in url:
            return url
        names = list(covering_names(hostname_of(url), self._tables))
        is_rendered = self._tables[names[-1]] if names else self._default
        return url if is_rendered else without_route(url)
