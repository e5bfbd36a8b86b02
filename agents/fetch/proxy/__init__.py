"""Fetching through HTTP and SOCKS proxies."""
