"""A real nginx with TLS and HTTP/2 on a loopback address, whose access log tells how each request came."""

import base64
import hashlib
import json
import socket
from dataclasses import dataclass
from pathlib import Path

import trustme

from tests.infra.tools import find_tool
from tests.support.processes import Process, until

_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr notice;
events {{ worker_connections 1024; }}
http {{
    types {{ text/html html; text/plain txt; application/json json; image/png png; }}
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    log_format entry escape=json '["$request_uri", $status, "$server_protocol", $connection, "$remote_user", $msec]';
    access_log access.log entry;
    server {{
        listen {address}:{port} ssl {http2};
        ssl_protocols TLSv1.2 TLSv1.3;
        ssl_certificate server.pem;
        ssl_certificate_key server.pem;
        root site;
        {directives}
    }}
}}
"""


@dataclass
class Entry:
    target: str
    status: int
    protocol: str  # "HTTP/2.0" or "HTTP/1.1"
    connection: int  # its serial number
    user: str
    at: float  # when the response ended, to the millisecond


class Nginx:
    """It serves `files` (path to text or bytes) inside `with`. `directives` go into its server block.

    With `login`, as `user:password`, everything is behind basic auth. `authority` is the file of the CA to trust.
    """

    def __init__(self, folder: Path, files, directives="", *, address="127.0.0.1", http2=True, login=None):
        with socket.create_server((address, 0)) as probe:
            self.address, self.port = probe.getsockname()
        self.origin = f"https://{address}:{self.port}"
        self._folder = folder = folder / f"nginx-{address}-{self.port}"
        (folder / "site").mkdir(parents=True)
        for path, content in files.items():
            file = folder / "site" / path.lstrip("/")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        authority, self.authority = trustme.CA(), folder / "ca.pem"
        authority.cert_pem.write_to_path(self.authority)
        authority.issue_cert(address).private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        if login:
            user, _, password = login.partition(":")
            digest = base64.b64encode(hashlib.sha1(password.encode()).digest()).decode()
            (folder / "users").write_text(f"{user}:{{SHA}}{digest}\n")
            directives += "\nauth_basic members; auth_basic_user_file users;"
        config = _CONFIG.format(address=address, port=self.port, http2="http2" if http2 else "", directives=directives)
        (folder / "nginx.conf").write_text(config)

    def __enter__(self):
        command = [find_tool("nginx"), "-p", self._folder, "-c", self._folder / "nginx.conf", "-e", "stderr"]
        self._process = Process(command, self._folder / "nginx.log")
        try:
            pid = self._folder / "nginx.pid"  # written once it listens
            until(lambda: pid.exists() or not self._process.alive, "nginx")
            assert self._process.alive, self._process.log
        except BaseException:
            self._process.kill()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()

    def __truediv__(self, path):
        return f"{self.origin}/{path}"

    def log(self, count=0):
        """Its requests, once there are `count`: a line is written just after its response."""
        file = self._folder / "access.log"
        until(lambda: file.read_text().count("\n") >= count, file.read_text)
        return [Entry(*json.loads(line)) for line in file.read_text().split("\n")[:-1]]
