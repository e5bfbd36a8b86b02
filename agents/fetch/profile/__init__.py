"""Fetching with a browser's TLS profile, through curl_cffi."""
