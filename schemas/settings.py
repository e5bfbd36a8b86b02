"""What the operator sets: flag, else CRAWLSTREAM_* variable, else default."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from crawlstream.schemas.errors import InputError
from crawlstream.schemas.readers import number, one_of
from crawlstream.schemas.units import parse_seconds

FOREVER = -1.0
_ADDRESS = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+)(?::([0-9]{1,5}))?", re.ASCII)


@dataclass(frozen=True, kw_only=True)
class Settings:
    brokers: str | None = None
    prefix: str = "crawl"
    state: Path = Path(".crawlstream")
    kafka_config: Path | None = None
    partitions: int | None = None
    replication: int | None = None
    retention: float | None = None
    http: tuple[str, int] = ("127.0.0.1", 6066)
    allow_networks: tuple[IPv4Network | IPv6Network, ...] = ()
    nameservers: tuple[str, ...] = ()
    instance_id: str | None = None
    rack: str | None = None
    session_timeout: float | None = None
    connect_timeout: float = 4.0
    watchdog: float = 60.0
    only_job: str | None = None
    redis_url: str | None = field(default=None, repr=False)
    max_requests: int | None = None
    log_format: str = "text"
    request_log: Path | None = None
    trace_sample: float = 0.0
    http_token: str | None = field(default=None, repr=False)
    plugins: tuple[str, ...] = ()
    plugin_timeout: float = 5.0
    secrets: Path | None = None
    allow_proxies: tuple[IPv4Network | IPv6Network, ...] = ()
    render_tabs: int = 4


def variable_of(setting: str) -> str:
    return "CRAWLSTREAM_" + setting.upper()


def read_settings(flags: Mapping[str, str | None] | None = None, environ: Mapping[str, str] = os.environ) -> Settings:
    values: dict[str, Any] = {}
    for name, read in _READERS.items():
        text, source = (flags or {}).get(name), "--" + name.replace("_", "-")
        if text is None:
            text, source = environ.get(variable_of(name)), variable_of(name)
        if text and text.strip():
            try:
                values[name] = read(text.strip())
            except ValueError as error:
                # A URL with a password is a likely mistake here, and must not reach a log.
                shown = re.sub(r"(?s)(?<=://).*@|[^/,]*@|(?<=password=).*", "", text)
                raise InputError(f"{source} {error}, not {shown!r}") from None
    return Settings(**values)


def as_variables(settings: Settings) -> dict[str, str]:
    """The variables from which `read_settings` makes the same settings again."""
    variables = {}
    for name, value in vars(settings).items():
        if name == "http":
            value = f"[{value[0]}]:{value[1]}" if ":" in value[0] else f"{value[0]}:{value[1]}"
        elif isinstance(value, tuple):
            value = ",".join(map(str, value))
        elif isinstance(value, float) and name != "trace_sample":  # six decimals would turn a small share off
            value = "forever" if value == FOREVER else f"{value:f}"
        variables[variable_of(name)] = "" if value is None else str(value)
    return variables


def broker_list(text: str) -> str:
    """host:port,host:port from the ways in which people write it."""
    found = []
    for item in re.split(r"[,\s]+", text.strip(", ")):
        match = _ADDRESS.fullmatch(re.sub(r"^\w+://", "", item).rstrip("/"))
        if not match or not 0 < int(match[2] or 9092) < 65536:
            raise ValueError("must be host:port, or several with commas between them")
        found.append(f"{match[1]}:{match[2] or 9092}")
    return ",".join(found)


def _prefix(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", text):
        raise ValueError("must be up to 100 letters, digits, dots, dashes and underscores")
    return text


def _count(most: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not re.fullmatch("[0-9]{1,9}", text) or not 1 <= int(text) <= most:
            raise ValueError(f"must be a whole number from 1 to {most:,}")
        return int(text)

    return read


def _at_least(least: float) -> Callable[[str], float]:
    def read(text: str) -> float:
        if not least <= (seconds := parse_seconds(text)) <= 3600:
            raise ValueError(f"must be from {least:g} seconds to an hour")
        return seconds

    return read


def _retention(text: str) -> float:
    if text.lower() in ("forever", "-1"):
        return FOREVER
    if not 60 <= (seconds := parse_seconds(text)) < 2**40:
        raise ValueError("must be forever, or a minute or more, such as 12h or 7d")
    return seconds


def _http(text: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch("127.0.0.1:" + text.lstrip(":") if re.fullmatch(":?[0-9]+", text) else text)
    if not match or int(match[2] or 0) > 65535:
        raise ValueError("must be host:port")
    return match[1].strip("[]"), int(match[2] or 6066)


def _networks(text: str) -> tuple[IPv4Network | IPv6Network, ...]:
    try:
        return tuple(ip_network(item, strict=False) for item in re.split(r"[,\s]+", text) if item)
    except ValueError:
        raise ValueError("must be networks such as 10.0.0.0/8, with commas between them") from None


def _nameservers(text: str) -> tuple[str, ...]:
    servers = tuple(item for item in re.split(r"[,\s]+", text) if item)
    try:
        for server in servers:
            match = _ADDRESS.fullmatch(server)
            ip_address(match[1].strip("[]") if match else server)
    except ValueError:
        raise ValueError("must be IP addresses, each with or without a port") from None
    return servers


def _redis_url(text: str) -> str:
    url = text if "://" in text else "redis://" + text
    try:
        parts = urlsplit(url)
        on_network = parts.scheme in ("redis", "rediss") and parts.hostname and parts.port != 0
        if (on_network and re.fullmatch("/?[0-9]*", parts.path)) or (parts.scheme == "unix" and parts.path):
            return url
    except ValueError:
        pass
    raise ValueError("must be such as redis://host:6379/0, with any special character of a password percent-encoded")


def _plugins(text: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))
    if not names:
        raise ValueError("must be module:name, or several with commas between them")
    return names


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))


_READERS: dict[str, Callable[[str], object]] = {
    "brokers": broker_list,
    "prefix": _prefix,
    "state": _path,
    "kafka_config": _path,
    "partitions": _count(4096),
    "replication": _count(100),
    "retention": _retention,
    "http": _http,
    "allow_networks": _networks,
    "nameservers": _nameservers,
    "instance_id": _prefix,
    "rack": str,
    "session_timeout": _at_least(3),
    "connect_timeout": _at_least(1),
    "watchdog": _at_least(2),
    "only_job": str,
    "redis_url": _redis_url,
    "log_format": one_of("text", "json"),
    "request_log": _path,
    "trace_sample": number(0, 1),
    "http_token": str,
    "max_requests": _count(1_000_000),
    "plugins": _plugins,
    "plugin_timeout": _at_least(0.1),
    "secrets": _path,
    "allow_proxies": _networks,
    "render_tabs": _count(256),
}
