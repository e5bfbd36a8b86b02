"""The page and the JSON API that every worker serves. They show the whole cluster, from Kafka alone."""

from crawlstream.dashboard.routes import Dashboard

__all__ = ["Dashboard"]
