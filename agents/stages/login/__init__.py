"""Logs in by a site's form before its first page, and keeps the session.

stage.py stands around the download and the render of each page. It asks check.py whether a session is lost, and has
form.py log in. Both make their requests through requests.py.
"""
