"""Reads what sites say of the uses of their pages: search, input to AI, and the training of AI.

statements.py maps each convention's terms to those three. They are found in a response (response.py), and in robots.txt
and tdmrep.json, which `parse/robots/` reads. docs/usage.md names the specifications.
"""
