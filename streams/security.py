"""Reads the --kafka-config file, and translates it for librdkafka and aiokafka.

No error message here quotes a value that could be a secret.
"""

import logging
import re
import ssl
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crawlstream.schemas.errors import InputError
from crawlstream.schemas.textfiles import read_text

log = logging.getLogger(__name__)

_CHOICES = {
    "security.protocol": ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
    "sasl.mechanism": ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"),
    "ssl.endpoint.identification.algorithm": ("https", "none"),
    "enable.ssl.certificate.verification": ("true", "false"),
}
_FILES = ("ssl.ca.location", "ssl.certificate.location", "ssl.key.location")
_SECURITY = {*_CHOICES, *_FILES, "sasl.username", "sasl.password", "ssl.key.password", "ssl.cipher.suites"}
_OTHERS = {"bootstrap.servers", "client.rack", "group.instance.id", "session.timeout.ms"}
_ALIASES = {"sasl.mechanisms": "sasl.mechanism", "metadata.broker.list": "bootstrap.servers"}


@dataclass(frozen=True)
class KafkaConfig:
    """Checked Kafka client properties, under librdkafka's names."""

    properties: dict[str, str] = field(default_factory=dict, repr=False)

    def for_librdkafka(self) -> dict[str, Any]:
        return {key: value for key, value in self.properties.items() if key in _SECURITY}

    def for_aiokafka(self) -> dict[str, Any]:
        get = self.properties.get
        protocol = get("security.protocol", "PLAINTEXT")
        return {
            "security_protocol": protocol,
            "ssl_context": self._tls_context() if "SSL" in protocol else None,
            "sasl_mechanism": get("sasl.mechanism", "PLAIN"),
            "sasl_plain_username": get("sasl.username"),
            "sasl_plain_password": get("sasl.password"),
        }

    def _tls_context(self) -> ssl.SSLContext:
        get = self.properties.get
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        authority = get("ssl.ca.location")
        if authority is None:
            context.load_default_certs()
        elif Path(authority).is_dir():
            context.load_verify_locations(capath=authority)
        else:
            context.load_verify_locations(cafile=authority)
        if certificate := get("ssl.certificate.location"):
            # The empty password keeps OpenSSL from prompting for one.
            context.load_cert_chain(certificate, get("ssl.key.location"), get("ssl.key.password", ""))
        if ciphers := get("ssl.cipher.suites"):
            context.set_ciphers(ciphers)
        verify = get("enable.ssl.certificate.verification") != "false"
        context.check_hostname = verify and get("ssl.endpoint.identification.algorithm") != "none"
        context.verify_mode = ssl.CERT_REQUIRED if verify else ssl.CERT_NONE
        return context


def read_kafka_config(path: Path | None) -> KafkaConfig:
    if path is None:
        return KafkaConfig()
    lines = enumerate(read_text(path).split("\n"), 1)
    return check_kafka_config(str(path), ((f"{path}, line {number}", line) for number, line in lines))


def check_kafka_config(source: str, lines: Iterable[tuple[str, str]]) -> KafkaConfig:
    """Parses and checks properties. `lines` are pairs of a location, for messages, and a `name=value` line."""
    properties: dict[str, str] = {}
    for location, raw in lines:
        line = raw.strip()
        if line and not line.startswith(("#", "!")):
            try:
                properties |= _read_line(line)
            except ValueError as error:
                raise InputError(f"{location}: {error}") from None
    protocol = properties.get("security.protocol", "PLAINTEXT")
    if "SASL" in protocol:
        for key in ("sasl.mechanism", "sasl.username", "sasl.password"):
            if key not in properties:
                raise InputError(f"{source}: security.protocol={protocol} needs {key}")
    elif "sasl.username" in properties:
        raise InputError(f"{source}: sasl.username needs security.protocol=SASL_SSL or SASL_PLAINTEXT")
    config = KafkaConfig(properties)
    try:
        config.for_aiokafka()
    except OSError as error:
        raise InputError(f"{source}: the TLS certificates, key or ciphers cannot be used ({error})") from None
    return config


def _read_line(line: str) -> dict[str, str]:
    """Returns the properties that one line sets: none if it is ignored, and two for `sasl.jaas.config`."""
    key, equals, value = (part.strip() for part in line.partition("="))
    if not equals or not re.fullmatch(r"[A-Za-z_]+(\.[\w-]+)+|acks|debug|retries|log_level", key):
        raise ValueError("expected name=value")
    key = _ALIASES.get(key.lower(), key.lower())
    if key == "sasl.jaas.config":
        credentials = dict(re.findall(r"""(username|password)\s*=\s*("[^"]*"|'[^']*')""", value))
        if len(credentials) != 2:
            raise ValueError("sasl.jaas.config must hold a quoted username and password")
        return {f"sasl.{name}": quoted[1:-1] for name, quoted in credentials.items()}
    if key not in _SECURITY | _OTHERS:
        if key.startswith(("ssl.", "sasl.", "security.", "enable.s")):
            raise ValueError(f"{key} is not supported; these are: {', '.join(sorted(_SECURITY))}")
        log.warning("Ignoring %s in the Kafka settings: crawlstream sets that itself", key)
        return {}
    return {key: _check_value(key, value)} if value else {}


def _check_value(key: str, value: str) -> str:
    if key in _CHOICES:
        for choice in _CHOICES[key]:
            if choice.lower() == value.lower():
                return choice
        raise ValueError(f"{key} must be one of {', '.join(_CHOICES[key])}")
    if key in _FILES and not Path(value).exists():
        raise ValueError(f"{key} names {value}, which does not exist")
    if key == "session.timeout.ms" and not (re.fullmatch("[0-9]{4,7}", value) and int(value) >= 3000):
        raise ValueError(f"{key} must be a number of milliseconds, 3000 or more")
    return value
