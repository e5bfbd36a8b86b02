"""Why a page could not be rendered."""


class BrowserError(Exception):
    """A page was not rendered. The text says why, for its record."""


class CrashError(BrowserError):
    """The tab or the browser was lost, maybe through no fault of the page."""


class LoadError(Exception):
    """Wraps an exception from the caller's `load`, so that it is not taken for a failure of the browser."""

    def __init__(self, error: Exception) -> None:
        self.error = error
