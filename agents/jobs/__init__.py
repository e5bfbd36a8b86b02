"""Jobs: their definitions, what each partition did for them, and their totals."""
