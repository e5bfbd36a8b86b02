"""The process that a Faust app runs in."""
