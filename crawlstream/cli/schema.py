"""The command `schema`."""

import click

from crawlstream.schemas.records import EXPORTED
from crawlstream.schemas.spark import spark_schema


@click.command()
@click.argument("topic", type=click.Choice(list(EXPORTED)))
@click.option("--format", "language", type=click.Choice(["json-schema", "spark"]), help="[json-schema]")
def schema(topic: str, language: str | None) -> None:
    """Print the schema of a topic's records, for a job that reads them."""
    from crawlstream.schemas.generate import schema_files  # it would slow the start of every command

    if language == "spark":
        click.echo(spark_schema(EXPORTED[topic]))
    else:
        click.echo(schema_files()[f"{topic}.schema.json"], nl=False)
