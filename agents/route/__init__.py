"""Turns seeds into tasks."""
