"""Fetching with a browser's TLS fingerprint (`--tls-profile`), through curl_cffi. Start at client.py."""
