"""Commands in this process, which spares each a start of Python."""

import json

from click.testing import CliRunner

from crawlstream.cli import cli
from crawlstream.jobs.session import Session
from crawlstream.schemas.settings import Settings
from crawlstream.streams.setup import open_crawl


class Commands:
    """Call it with a command's arguments. `settings` are added as flags, and an error is raised instead of shown."""

    def __init__(self, **settings):
        self._flags = [f"--{name}={value}" for name, value in settings.items()]

    def __call__(self, *arguments):
        arguments = [*map(str, arguments), *self._flags]
        return CliRunner().invoke(cli, arguments, standalone_mode=False, catch_exceptions=False)

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)


def commands_for(pipeline):
    return Commands(**{name: pipeline.settings[name] for name in ("brokers", "prefix", "state")})


def session_of(submitter):
    return Session(submitter.cluster, open_crawl(submitter.cluster, Settings()))
