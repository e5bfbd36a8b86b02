"""Stored pages, and `extract` in this process."""

import base64
import json

from click.testing import CliRunner

from crawlstream.cli.extracting import extract
from crawlstream.export.rows import PageRow
from tests.export.samples import record


def page(number=0, body=b"<h1>Tea</h1>", **more):
    """With every key, as a worker writes it."""
    values = {"headers": {"content-type": "text/html; charset=utf-8"}, "content_type": "text/html"}
    values["body_bytes"] = len(body)
    try:
        values |= {"body": body.decode() or None, "encoding": "utf-8" if body else None}
    except UnicodeDecodeError:
        values["body_base64"] = base64.b64encode(body).decode()
    return dict.fromkeys(PageRow.__struct_fields__) | json.loads(record(number, **values | more))


def lines(pages):
    return [json.dumps(each, ensure_ascii=False).encode() for each in pages]


def run(*arguments, stdin=None):
    """An error that the command would show is raised."""
    return CliRunner().invoke(extract, list(map(str, arguments)), stdin, standalone_mode=False, catch_exceptions=False)


def extracted(source, *arguments, stdin=None):
    """The records, and what was said."""
    result = run(source, "-o", "-", *(arguments or ("--extract", "name=h1")), stdin=stdin)
    return [json.loads(line) for line in result.stdout_bytes.splitlines()], result.stderr
