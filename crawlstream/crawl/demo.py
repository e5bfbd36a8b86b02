"""A small site on loopback, for `crawlstream demo`: a seed catalogue with a redirect, a dead link and a closed area."""

import contextlib
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_PORT = 8642  # the same each time if it is free, so that an interrupted demo resumes
_BEDS = {
    "herbs": ("basil", "chives", "dill", "mint", "parsley", "sage", "thyme"),
    "roots": ("beetroot", "carrot", "parsnip", "radish", "swede", "turnip"),
    "flowers": ("aster", "cosmos", "lupin", "marigold", "poppy", "zinnia"),
}


def _page(title: str, text: str, links: dict[str, str]) -> str:
    items = "".join(f'<li><a href="{href}">{label}</a></li>' for href, label in links.items())
    return f"<!doctype html><meta charset=utf-8><title>{title}</title><h1>{title}</h1><p>{text}</p><ul>{items}</ul>"


def _pages() -> dict[str, str]:
    beds = {f"/{bed}/": bed.title() for bed in _BEDS}
    others = {"/catalogue": "Old catalogue", "/offers": "Offers", "/staff/": "Staff only"}
    pages = {"/": _page("The seed shop", "Seeds for every bed.", beds | others)}
    for bed, plants in _BEDS.items():
        listed = {f"/{bed}/{plant}": plant.title() for plant in plants}
        pages[f"/{bed}/"] = _page(bed.title(), f"{len(plants)} kinds.", listed | {"/?utm_source=list": "Home"})
        for path, plant in listed.items():
            pages[path] = _page(plant, f"A packet of {plant.lower()} seeds.", {f"/{bed}/": "Back"})
    pages["/delivery"] = _page("Delivery", "Only the sitemap leads here.", {"/": "Home"})
    return pages


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    pages = _pages()

    def do_GET(self) -> None:
        origin = f"http://127.0.0.1:{self.connection.getsockname()[1]}"
        path, status, kind = self.path.partition("?")[0], 200, "text/html"
        if path == "/robots.txt":
            kind, body = "text/plain", f"User-agent: *\nDisallow: /staff/\nSitemap: {origin}/sitemap.xml\n"
        elif path == "/sitemap.xml":
            kind, body = "application/xml", f"<urlset><url><loc>{origin}/delivery</loc></url></urlset>"
        elif path == "/catalogue":
            status, body = 301, ""
        elif path in self.pages:
            body = self.pages[path]
        else:
            status, body = 404, _page("Not found", "There is no such page.", {})
        self.send_response(status)
        if status == 301:
            self.send_header("Location", "/herbs/")
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextlib.contextmanager
def demo_site() -> Iterator[str]:
    try:
        server = ThreadingHTTPServer(("127.0.0.1", _PORT), _Handler)
    except OSError:
        server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
