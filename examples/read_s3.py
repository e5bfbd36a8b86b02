"""Counts the pages that a follower has written to S3, by job and status.

Run: crawlstream export --follow -o s3://lake/crawl/pages.parquet
     python examples/read_s3.py lake/crawl
"""

import os
import sys

from pyarrow import dataset, fs

s3 = fs.S3FileSystem(endpoint_override=os.environ.get("AWS_ENDPOINT_URL"))
# Names that start with a dot are skipped, and with them the follower's unfinished files.
pages = dataset.dataset(sys.argv[1], filesystem=s3, format="parquet").to_table(columns=["job", "status"])
for row in pages.group_by(["job", "status"]).aggregate([([], "count_all")]).to_pylist():
    print(row["job"], row["status"], row["count_all"])
