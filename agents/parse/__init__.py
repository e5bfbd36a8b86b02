"""Parsers that take bytes and return values."""
