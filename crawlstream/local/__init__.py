"""Apache Kafka and workers as child processes on this machine."""
