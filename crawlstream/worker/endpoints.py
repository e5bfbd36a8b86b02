"""/healthz and /readyz. They have a thread of their own, so that they can answer for an event loop that is stuck."""

import errno
import socket
import socketserver
import threading
from http.server import BaseHTTPRequestHandler

from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.streams.clock import now
from crawlstream.worker.health import Health


def serve_endpoints(address: tuple[str, int], health: Health) -> str:
    """Returns their base URL. If the port is taken, a free one is used."""
    host, port = address
    checks = {"/healthz": health.fault, "/readyz": health.unready}

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            check = checks.get(self.path.partition("?")[0])
            problem = check(now()) if check else "not found"
            body = f"{problem or 'ok'}\n".encode()
            self.send_response(404 if check is None else 503 if problem else 200)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, format: str, *args: object) -> None:
            pass

    class Server(socketserver.ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        allow_reuse_address = daemon_threads = True

        def handle_error(self, request: object, client_address: object) -> None:
            """A prober that hangs up is not worth a traceback."""

    try:
        try:
            server = Server(address, Handler)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            server = Server((host, 0), Handler)
    except OSError as error:
        raise CrawlstreamError(f"Cannot listen on {host}:{port} (--http): {error.strerror}") from None
    threading.Thread(target=server.serve_forever, args=(60,), name="endpoints", daemon=True).start()
    return f"http://{f'[{host}]' if ':' in host else host}:{server.server_address[1]}"
