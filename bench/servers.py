"""The sites that are crawled."""

import contextlib
import gzip
import json
import shutil
import socket
import sys
import urllib.request
from pathlib import Path

import trustme

from bench.synthetic import address
from crawlstream.local.node import free_ports
from tests.support.processes import ROOT, Process, until

POSTGRESQL = Path("/usr/share/doc/postgresql-doc-15/html")
PYTHON = Path("/usr/share/doc/python3.11/html")
NETWORK = "127.80.0.0/16"
_NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{ worker_connections 8192; }}
http {{
    access_log off; default_type application/octet-stream; types {{ "text/html{charset}" html; text/plain txt; }}
    keepalive_requests {requests}; sendfile on; gzip_static on;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    ssl_certificate server.pem; ssl_certificate_key server.pem; ssl_protocols TLSv1.3;
    server {{ {listen} root {root}; }}
}}
"""


@contextlib.contextmanager
def manual(folder, root, hosts, *, tls=False):
    """Yields the origins. With `tls` the pages are gzipped too."""
    if not root.is_dir():
        sys.exit("Install Debian's postgresql-doc-15 and python3.11-doc.")
    if tls:
        root = shutil.copytree(root, folder / "site", ignore_dangling_symlinks=True, symlinks=True)
        for page in root.rglob("*.html"):
            page.with_suffix(".html.gz").write_bytes(gzip.compress(page.read_bytes(), 6))
    with nginx(folder, root, hosts, tls=tls) as origins:
        yield origins


@contextlib.contextmanager
def nginx(folder, root, hosts, *, tls=False, keep_alive=True, charset=None):
    """Serves the files in `root`, and yields the origins. `folder`/ca.pem is the authority."""
    if not shutil.which("nginx"):
        sys.exit("Install Debian's nginx-light.")
    addresses, [port] = list(map(address, range(hosts))), free_ports(1)
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert(*addresses).private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    listen = "".join(f"listen {each}:{port}{' ssl' * tls};" for each in addresses)
    configuration = _NGINX.format(
        listen=listen,
        root=root,
        requests=1_000_000 if keep_alive else 1,
        charset=f"; charset={charset}" if charset else "",
    )
    (folder / "nginx.conf").write_text(configuration)
    with Process(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"], folder / "nginx.log") as server:

        def listening():
            with socket.socket() as probe:
                return not probe.connect_ex((addresses[-1], port))

        until(listening, lambda: server.log, 10)
        yield [f"http{'s' * tls}://{each}:{port}" for each in addresses]


class Synthetic(Process):
    def __init__(self, folder, hosts):
        super().__init__([sys.executable, "-m", "bench.synthetic", hosts], folder / "synthetic.log", ROOT)
        port = self.wait_for(r"port (\d+)\n")[1]
        self.origins = [f"http://{address(number)}:{port}" for number in range(hosts)]

    def requests(self):
        """Time, host and kind of each page request since the last call."""
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self.origins[0] + "/_log") as log:
            return json.load(log)
