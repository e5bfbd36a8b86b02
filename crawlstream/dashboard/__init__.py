"""The dashboard page and the JSON API that every worker serves. They show the whole cluster, reading only Kafka.

Start reading at `routes.py`. The HTTP server itself is in `crawlstream.worker.endpoints`.
"""

from crawlstream.dashboard.routes import Dashboard

__all__ = ["Dashboard"]
