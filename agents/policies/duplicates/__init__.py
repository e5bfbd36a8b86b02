"""Finds pages with the same content."""
