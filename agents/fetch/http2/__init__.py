"""HTTP/2, for jobs that ask for it: the `h2` library over our own connections."""
