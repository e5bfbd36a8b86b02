"""Loads the operator's plugins, and runs their hooks so that a hook that raises or hangs costs only its own URL.

- plugins.py is what the stages call, and loading.py finds the plugins for it.
- hooks.py calls one hook: a plain one through sync_runner.py, and an async one through async_runner.py, where
  watchdog.py interrupts it if it blocks the event loop.
- calls.py has the timeout of a call, and turns whatever a hook raises into plain text.
- fetching.py runs the `fetch` hooks, and pages.py converts records for `process_page`.

docs/plugins.md describes all this for the author of a plugin.
"""
