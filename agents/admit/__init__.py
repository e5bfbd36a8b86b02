"""Decides which URLs are new and in scope, and takes them to their partition."""
