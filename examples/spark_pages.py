"""Counts each job's pages by status with Spark Structured Streaming, and prints the counts as they change.

Run: crawlstream schema pages --format spark > pages.ddl
     spark-submit --packages org.apache.spark:spark-sql-kafka-0-10_2.13:4.1.4 examples/spark_pages.py pages.ddl state/
"""

import json
import os
import sys
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as sql

PREFIX = os.environ.get("CRAWLSTREAM_PREFIX", "crawl")


def show(counts, batch_number):
    print(json.dumps([row.asDict() for row in counts.orderBy("job", "status").collect()], default=str), flush=True)


schema_file, checkpoints = sys.argv[1:]
spark = SparkSession.builder.appName("pages").config("spark.sql.shuffle.partitions", 2).getOrCreate()
pages = (
    spark.readStream.format("kafka")
    .option("kafka.bootstrap.servers", os.environ.get("CRAWLSTREAM_BROKERS", "127.0.0.1:9092"))
    # Java's default would also count the pages of a worker that was killed, which are then fetched again.
    .option("kafka.isolation.level", "read_committed")
    .option("groupIdPrefix", f"{PREFIX}.spark")
    .option("subscribe", f"{PREFIX}.pages")
    .option("startingOffsets", "earliest")
    .load()
    .select(sql.from_json(sql.col("value").cast("string"), Path(schema_file).read_text()).alias("page"))
    .select("page.*")
)
counts = pages.groupBy("job", "status").agg(
    sql.count("*").alias("pages"), sql.sum("body_bytes").alias("bytes"), sql.max("fetched_at").alias("latest")
)
query = counts.writeStream.outputMode("complete").option("checkpointLocation", checkpoints).foreachBatch(show).start()
query.awaitTermination()
