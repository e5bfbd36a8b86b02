"""What a worker tells its operator: counts, traces and the log of requests."""
