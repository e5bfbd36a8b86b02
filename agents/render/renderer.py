"""Replaces a page as it was served with what its scripts make of it."""

from crawlstream.agents.fetch.types import Fetched
from crawlstream.agents.render.install import check_browser
from crawlstream.agents.render.types import Load, RenderTerms, Subrequest

__all__ = ["Load", "RenderTerms", "Renderer", "Subrequest", "check_browser"]


class Renderer:
    def __init__(self, tabs: int) -> None:
        self._tabs = tabs

    async def render(self, url: str, fetched: Fetched, terms: RenderTerms, load: Load) -> None:
        raise NotImplementedError

    async def aclose(self) -> None:
        pass
