"""Applies a job's rules to a page: its fields, and more URLs to follow."""
