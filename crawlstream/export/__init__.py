"""Writes the output topics to files: once, or as they grow."""
