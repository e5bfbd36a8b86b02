"""Limits that no partition can keep alone: those of a server's address, and of a whole job."""
