"""From an origin to an open connection: DNS, the address guard, TCP, TLS and the pool of idle connections."""
