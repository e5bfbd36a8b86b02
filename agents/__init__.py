"""The stages of the crawl, one folder each."""
