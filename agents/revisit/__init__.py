"""Keeps pages fresh."""
