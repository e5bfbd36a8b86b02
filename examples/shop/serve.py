"""A small shop on loopback, for docs/tutorial.md.

Run: python examples/shop/serve.py [PORT]
"""

import contextlib
import json
import sys
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

GOODS = {
    "Tea": {"Assam": 6.5, "Sencha": 9, "Oolong": 12.25, "Rooibos": 5.75},
    "Coffee": {"Brazil": 8, "Kenya": 11.5, "Sumatra": 10.25, "Café crème": 7.5},
    "Spices": {"Pepper": 4, "Cumin": 3.25, "Cardamom": 14, "Saffron": 420},
}
SIZES = {"100 g": 1, "200 g": 2, "400 g": 3}
PER_PAGE = 5
PRODUCTS = [
    {"category": category, "name": f"{name}, {size}", "price": price * times}
    for category, goods in GOODS.items()
    for name, price in goods.items()
    for size, times in SIZES.items()
]


def html(title, body):
    menu = " ".join(f'<a href="/{category.lower()}/">{category}</a>' for category in GOODS)
    return f"<!doctype html><title>{escape(title)}</title><nav>{menu}</nav><main><h1>{escape(title)}</h1>{body}</main>"


def product_page(number, category, name, price):
    # The quirk: every seventh product is on sale, and its price has other markup.
    sale = number % 7 == 0
    shown = f'<p class="price">${price:,.2f}</p>'
    if sale:
        shown = f'<p><del>${price:,.2f}</del> <b class="sale-price">${price - 1:,.2f}</b></p>'
    data = {"@context": "https://schema.org", "@type": "Product", "name": name, "sku": f"S-{number:03}"}
    tags = "".join(f"<li>{tag}</li>" for tag in ["loose", *["organic"] * (number % 2), *["sale"] * sale])
    script = f'<script type="application/ld+json">{json.dumps(data)}</script>'
    return html(name, f'<p class="category">{category}</p>{shown}<ul class="tags">{tags}</ul>{script}')


def pages():
    yield "/", html("The corner shop", "<p>Choose a shelf.</p>")
    for number, product in enumerate(PRODUCTS, 1):
        yield f"/product/{number}", product_page(number, **product)
    for category in GOODS:
        cards = [
            f'<li class="card"><a href="/product/{number}">{escape(product["name"])}</a></li>'
            for number, product in enumerate(PRODUCTS, 1)
            if product["category"] == category
        ]
        for page, start in enumerate(range(0, len(cards), PER_PAGE), 1):
            more = f'<a rel="next" href="?page={page + 1}">Next</a>' if start + PER_PAGE < len(cards) else ""
            path = f"/{category.lower()}/" + (f"?page={page}" if page > 1 else "")
            yield path, html(category, f"<ul>{''.join(cards[start : start + PER_PAGE])}</ul>{more}")


PAGES = dict(pages())


class Shop(BaseHTTPRequestHandler):
    def do_GET(self):
        body = PAGES.get(self.path, html("Not found", "")).encode()
        self.send_response(200 if self.path in PAGES else 404)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8000), Shop) as server:
        print(f"The shop is at http://127.0.0.1:{server.server_port}/", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()
