"""Writes an alert when a product's price falls. It reads the field `price` of a job such as shop/job.toml.

Run: crawlstream process examples/price_alerts.py:price_drops
"""

from crawlstream.processors import Context, Page, processor


@processor("price-drops", reads="pages", writes=["alerts"], ttl="90d")
def price_drops(page: Page, context: Context) -> None:
    price = (page.fields or {}).get("price")
    if price is None:  # it is not a product, or could not be read this time
        return
    # Every visit of a URL is in the same partition, so its last price is in this state.
    before = context.state.get(page.url)
    context.state[page.url] = price
    if before is not None and price < before:
        context.emit("alerts", key=page.url, value={"url": page.url, "before": before, "price": price})
