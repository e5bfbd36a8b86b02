"""What a job needs of this machine. `crawl` and `try` see to it before the first request."""

from collections.abc import Iterable
from dataclasses import replace
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, collapse_addresses, ip_network

from crawlstream.jobs.seeds import typed_addresses
from crawlstream.schemas.access import RENDERING, split_secret
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.overrides import DomainOptions
from crawlstream.schemas.proxies import proxy_address
from crawlstream.schemas.rules import all_fields
from crawlstream.schemas.secrets import PREFIX, SecretError
from crawlstream.schemas.settings import Settings

_LONGEST_VARIABLE = 120_000  # workers get their settings as environment variables, which Linux limits in size


def with_seed_addresses(settings: Settings, addresses: Iterable[IPv4Address | IPv6Address]) -> Settings:
    """Allows fetching from the private addresses that the user typed as seeds."""
    allowed = settings.allow_networks
    new = [address for address in addresses if not (address.is_global or any(address in net for net in allowed))]
    networks: tuple[IPv4Network | IPv6Network, ...] = (
        *collapse_addresses(IPv4Network(address) for address in new if address.version == 4),
        *collapse_addresses(IPv6Network(address) for address in new if address.version == 6),
    )
    if sum(len(str(network)) + 1 for network in networks) > _LONGEST_VARIABLE:
        raise InputError("The seeds hold too many private addresses to allow one by one. Give --allow-networks")
    return replace(settings, allow_networks=(*allowed, *networks))


def with_proxy_addresses(settings: Settings, options: JobOptions) -> Settings:
    """Whoever types an address as a proxy means it to be used. That allows no page to be fetched from it."""
    urls = {proxy.url for own in _tables(options) for proxy in own.proxies or () if not proxy.url.startswith(PREFIX)}
    hosts = (f"[{host}]" if ":" in host else host for host in (proxy_address(url).host for url in sorted(urls)))
    typed = (ip_network(address) for host in hosts for address in typed_addresses(host) if not address.is_global)
    return replace(settings, allow_proxies=tuple(dict.fromkeys((*settings.allow_proxies, *typed))))


def check_requirements(settings: Settings, options: JobOptions) -> None:
    """The imports wait until they are needed, since they would slow every crawl's start."""
    tables = _tables(options)
    if settings.secrets or any(
        own.headers or own.cookies or own.basic_auth or own.bearer_auth or own.proxies for own in tables
    ):
        _check_secrets(settings, tables)
    if any(own.render in RENDERING for own in tables):
        from crawlstream.agents.fetch.browser.renderer import check_browser

        check_browser()
    for profile in {own.tls_profile for own in tables if own.tls_profile}:
        from crawlstream.agents.fetch.profile.names import check_profile

        check_profile(profile)


def check_plugins(settings: Settings) -> None:
    if settings.plugins:
        from crawlstream.worker.equipment import plugins_for

        plugins_for(settings)


def check_items(settings: Settings, options: JobOptions, of: str | None) -> None:
    """A table that is sure to be empty is not worth a crawl."""
    names = dict.fromkeys(each.name for each in all_fields(options.extract, options.rules))
    if names and of in (None, *names):
        return
    from crawlstream.worker.equipment import plugins_for

    if (plugins := plugins_for(settings)) and plugins.has_page_hooks:
        return
    if names:
        raise InputError(f"--items-of {of} is not a field of the rules. There are: {', '.join(names)}")
    raise InputError(
        "A table of items needs fields. Give --extract NAME=CSS, or --config with a job file that has rules"
    )


def _check_secrets(settings: Settings, tables: list[JobOptions | DomainOptions]) -> None:
    from crawlstream.worker.equipment import vault_for

    vault = vault_for(settings)
    try:
        for own in tables:
            for text in (*(text for _, text in (*(own.headers or ()), *(own.cookies or ()))), own.bearer_auth or ""):
                if (name := split_secret(text)[1]) is not None:
                    vault.line(name)
            if own.basic_auth:
                vault.login(own.basic_auth.removeprefix(PREFIX))
            for proxy in own.proxies or ():
                vault.proxies(proxy)
    except SecretError as error:
        raise InputError(str(error)[0].upper() + str(error)[1:]) from None


def _tables(options: JobOptions) -> list[JobOptions | DomainOptions]:
    return [options, *options.domains]
