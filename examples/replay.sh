#!/bin/sh
# Serves WARC files with pywb (`pip install pywb`), at http://127.0.0.1:8080/site/. It makes a folder `collections`.
# Give it the earlier files too: a page that answered 304 is replayed from its last full capture.
#
# Run: examples/replay.sh monday.warc.gz tuesday.warc.gz
set -eu
wb-manager init site
wb-manager add site "$@"
exec wayback --bind 127.0.0.1 --port "${PORT:-8080}"
