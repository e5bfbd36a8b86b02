"""The release, and the version of what it stores."""

__version__ = "0.1.0"

# Stamped on the manifest, the state folder, every table row and every internal record.
FORMAT = 1
