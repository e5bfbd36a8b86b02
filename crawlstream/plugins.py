"""The interface for plugins. Importing it starts nothing and does not import Faust."""

from crawlstream.schemas.plugins import Candidate, Drop, Plugin, Send
from crawlstream.schemas.records import Page

__all__ = ["Candidate", "Drop", "Page", "Plugin", "Send"]
