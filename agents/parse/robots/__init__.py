"""Reads robots.txt, and says which URLs it allows."""
