"""HTTP: one request in, one response or one reason out."""
