"""How a job asks a site: its headers, credentials and proxies."""
