"""A name server on loopback, for tests that are not async."""

import asyncio
import threading

from tests.agents.fetch.nameserver import NameServer
from tests.support.jobs import new_name


def serve_names():
    loop = asyncio.new_event_loop()
    _, server = loop.run_until_complete(loop.create_datagram_endpoint(NameServer, ("127.0.0.1", 0)))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return server


def tenants(dns, site, partitioner, partitions):
    """Origins that all lead to this site, each a new domain, one for each of these partition numbers."""
    origins = []
    for wanted in partitions:
        while partitioner.partition_of(origin := f"http://{(host := new_name('d') + '.test')}:{site.port}") != wanted:
            pass
        dns.add(host, site.address)
        origins.append(origin)
    return origins
