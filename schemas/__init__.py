"""What crosses a boundary: records, options, settings and URLs."""
