"""Applies a job's extraction rules to a page, which gives its fields and more URLs to follow.

In the worker, `extractor` picks the rules for a URL and sends them with the page to a child process (`processes`,
`protocol`). In that process (`child`), `apply` reads each field (`fields`) and each URL to follow (`follow`).
"""
