"""Kafka and Faust: topics, tables, transactions and ownership. Knows nothing of crawling."""
