"""Tells when a response is not the content that was asked for.

decide.py has the rules. They look at a page's own content (outline.py), its wording (phrases.py) and the marks of
bot protection (protection.py).
"""

from crawlstream.agents.parse.obstacles.decide import find_obstacle

__all__ = ["find_obstacle"]
