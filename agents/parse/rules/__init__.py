"""Applies a job's extraction rules to a page, which gives its fields and more URLs to follow.

In the worker, `rule_set` picks the rules for a URL. In a child process, `apply` then reads each field (`fields`) and
each URL to follow (`follow`). A follow that posts or carries values goes to `requests`.
"""
