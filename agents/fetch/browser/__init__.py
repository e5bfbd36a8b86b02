"""Renders pages that need JavaScript, in a Chromium that has no network of its own.

renderer.py is the entry point. app_shell.py and history.py decide whether to render. pool.py and browser.py run
Chromium. tab.py drives one page, subrequests.py loads what that page asks for, and readiness.py says when it is done.
interaction.py then scrolls and clicks it.
"""
