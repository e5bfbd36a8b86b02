"""Runs Apache Kafka on this machine, for `crawlstream crawl` and `crawlstream broker`.

Start at `broker.LocalBroker`. It finds Java and Kafka (`runtime`, `downloads`, `cache`), prepares a quick start
(`startup_cache`), and launches one Kafka process (`node`, `properties`). `process` starts child processes, workers too.
"""
