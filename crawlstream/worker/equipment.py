"""What the operator's settings give to whoever fetches: a worker, or `try`."""

from crawlstream.agents.fetch.access.secrets import SecretStore
from crawlstream.agents.fetch.fetcher import Fetcher
from crawlstream.agents.plugins.plugins import Plugins, load_plugins
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.settings import Settings


def plugins_for(settings: Settings) -> Plugins | None:
    return load_plugins(settings.plugins, settings.plugin_timeout)


def fetcher_for(settings: Settings, plugins: Plugins | None) -> Fetcher:
    return Fetcher(
        settings.allow_networks,
        nameservers=settings.nameservers,
        wrap=plugins.wrap if plugins else None,
        allow_proxies=settings.allow_proxies,
    )


def vault_for(settings: Settings) -> SecretStore:
    if settings.secrets is not None and not settings.secrets.is_dir():
        raise InputError(f"--secrets must be a folder with a file for each secret, and {settings.secrets} is none")
    return SecretStore(settings.secrets)
