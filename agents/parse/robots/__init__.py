"""Reads robots.txt, and says which URLs it allows and for what uses. tdmrep.json shares its patterns of paths."""
