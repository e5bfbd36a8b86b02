"""Failures that are shown as one message, with no traceback."""


class CrawlstreamError(Exception):
    """Something outside the program went wrong. The message says what, and what to do."""

    exit_status = 1


class InputError(CrawlstreamError):
    """An option, a setting or a file is wrong."""

    exit_status = 2
