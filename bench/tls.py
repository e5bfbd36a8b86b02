"""CPU time of a fetch on a new TLS connection, against nginx on loopback: python -m bench.tls [--connections N]

The first figure of each pair is with the system's own list of key exchange groups, and the second as crawlstream
chooses. They differ only where that list starts with a slow group.
"""

import argparse
import os
import tempfile
from pathlib import Path
from unittest import mock

import certifi
import trustme
import uvloop

from bench.fetch import measure, nginx
from crawlstream.agents.fetch.network import dialer
from crawlstream.agents.fetch.network.tls_groups import system_groups

HOSTS = [f"127.0.77.{number}" for number in range(1, 5)]


def authorities():
    """Yields a title, the root, the issuer of the server's certificate, and the type of the server's key."""
    root = trustme.CA()
    yield "one ECDSA certificate", root, root, trustme.KeyType.ECDSA
    rsa = trustme.KeyType.RSA
    root = trustme.CA(key_type=rsa)
    yield "an RSA certificate and its intermediate", root, root.create_child_ca(key_type=rsa), rsa


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--connections", type=int, default=500)
    connections = parser.parse_args().connections
    print(f"the system's groups, by their numbers in TLS: {system_groups()}")
    for title, root, issuer, key_type in authorities():
        certificate = issuer.issue_cert(*HOSTS, key_type=key_type)
        with tempfile.TemporaryDirectory() as folder, nginx(Path(folder), HOSTS, certificate) as (_, port):
            bundle = Path(folder, "bundle.pem")
            bundle.write_bytes(Path(certifi.where()).read_bytes() + root.cert_pem.bytes())
            os.environ["SSL_CERT_FILE"] = str(bundle)
            urls = [f"https://{host}:{port}/close/14.html" for host in HOSTS]
            with mock.patch.object(dialer, "needs_fast_group", lambda: False):
                system = uvloop.run(measure(urls, 14_000, connections))
            chosen = uvloop.run(measure(urls, 14_000, connections))
        print(f"{system:7.0f} and {chosen:5.0f} CPU µs for a connection and a page of 14 KB, with {title}")


if __name__ == "__main__":
    main()
