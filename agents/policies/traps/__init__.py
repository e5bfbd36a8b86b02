"""Detects crawler traps: the parts of a site that have no end. docs/traps.md describes them for users.

Start at detector.py, which the traps stage calls before and after each fetch. Most rules work alike:

1. The spelling of a URL makes its page *suspect*, and gives it a *URL template* that it shares with pages of its kind.
   `/cal/2026/06/15` and `/cal/2026/06/16` both have the template `/cal/#`.
2. A suspect page is searched for *new content*: a link or some text that no earlier page had.
3. Each template has a *budget* of pages. A page with no new content spends from it, and one with some refills it.
4. Once the budget is spent, further links with that template are cut.

A page passes a `LinkContext` on to its links. Its *streak* is the number of suspect pages in a row that led to the
link, so that a link from an ordinary page is not cut merely for looking like a trap.

sessions.py, revisions.py and wasted.py work in ways of their own, which they describe.
"""
