"""Metrics, the request log and traces. The stages report here, and nothing here affects the crawl."""
