"""The URLs that wait, on disk."""
