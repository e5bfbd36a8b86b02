"""Decides which URL is fetched when."""
