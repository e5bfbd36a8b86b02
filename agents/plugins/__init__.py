"""Loads the operator's plugins, and runs their hooks so that a fault costs one URL."""
