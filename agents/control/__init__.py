"""What a partition does for the operator: answers, reports and clean-ups."""
