"""Pages that need JavaScript: a browser that has no network of its own."""
