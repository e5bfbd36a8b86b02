"""The assembled Faust app, for `faust -A crawlstream.app worker`. It is set up by the CRAWLSTREAM_* variables."""

import asyncio
import sys

import uvloop

from crawlstream.agents.pipeline import add_agents
from crawlstream.failures import say
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.settings import read_settings
from crawlstream.streams.faust_hooks import App
from crawlstream.streams.names import Names
from crawlstream.worker.host import WorkerHost

try:
    _settings = read_settings()
except InputError as error:
    say(f"Error: {error}")
    sys.exit(error.exit_status)

asyncio.set_event_loop(uvloop.new_event_loop())  # Faust takes the current loop as it builds the app
_names = Names(_settings.prefix)
app = App.create(_names.topology)
app.host = WorkerHost(app, _settings)
add_agents(app, _names)
