"""The worker process around the Faust app: its start and stop, logs, health checks, metrics and HTTP port."""
