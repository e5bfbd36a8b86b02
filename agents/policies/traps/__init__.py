"""Ends the parts of a site that have no end."""
