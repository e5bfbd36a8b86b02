"""Fetching through HTTP and SOCKS proxies.

rotation.py chooses a proxy, by what health.py knows. routes.py connects through it, in the protocols of http.py and
socks.py. environment.py explains a failure to a user who counted on a proxy variable.
"""
