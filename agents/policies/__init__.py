"""Decisions. Each is handed values and the time, and does no I/O."""
