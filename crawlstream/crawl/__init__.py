"""The `crawl` command: everything on one machine."""
