"""Applies extraction rules to pages that are stored, with no request."""
