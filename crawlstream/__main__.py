"""`python -m crawlstream` is the `crawlstream` command."""

from crawlstream.cli import main

main()
