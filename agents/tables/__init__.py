"""What a partition stores: the layout of each table's keys and rows, and their state in memory."""
