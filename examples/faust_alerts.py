"""The price alert as an ordinary Faust app. After a crash it may repeat an alert, which price_alerts.py does not.

Run: python examples/faust_alerts.py worker
"""

from crawlstream.faust_app import CrawlApp

app = CrawlApp("faust-alerts")
pages = app.crawl_topic("pages")
alerts = app.crawl_topic("faust-alerts")
prices = app.Table("prices")


@app.agent(pages)
async def price_drops(stream):
    async for page in stream:
        price = (page.fields or {}).get("price")
        if price is None:
            continue
        before = prices.get(page.url)
        prices[page.url] = price
        if before is not None and price < before:
            await alerts.send(key=page.url, value={"url": page.url, "before": before, "price": price})


if __name__ == "__main__":
    app.main()
