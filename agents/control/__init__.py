"""What a partition does for the operator: it answers `explain`, reports on its hosts, and cleans up after jobs."""
