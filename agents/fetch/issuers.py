"""Downloads the intermediate certificates that a server left out, as browsers do (RFC 5280, section 4.2.2.1).

Nothing here decides what is trusted. OpenSSL verifies the completed chain in a new handshake: see network/tls.py.
"""

import asyncio
import contextlib
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7
from cryptography.x509.oid import AuthorityInformationAccessOID

from crawlstream.agents.fetch.deadline import Deadline
from crawlstream.agents.fetch.gate import Gate, OpenGate
from crawlstream.agents.fetch.options import FetchOptions
from crawlstream.agents.fetch.request import prepare
from crawlstream.schemas.http import FetchError, Request, Response
from crawlstream.schemas.urls import seed_url

Send = Callable[[Request, FetchOptions, Gate], Awaitable[Response]]

MAX_BYTES = 64 << 10
MAX_CHAIN = 6  # intermediates
MAX_CACHED = 256
_MAX_URLS = 3  # of one certificate
_MAX_REDIRECTS = 3
_MAX_CANDIDATES = 32  # certificates of one download, or of one handshake
_DOWNLOAD_SECONDS = 10.0
_KEPT_SECONDS = 3600.0
_MISSING_SECONDS = 60.0
_FAILED_SECONDS = 1.0
# What `cryptography` raises for a certificate that is malformed or of an unknown kind
_UNREADABLE = (
    ValueError,
    TypeError,
    KeyError,
    UnsupportedAlgorithm,
    x509.InvalidVersion,
    x509.DuplicateExtension,
    x509.UnsupportedGeneralNameType,
)
_READERS: tuple[Callable[[bytes], list[x509.Certificate]], ...] = (
    lambda data: [x509.load_der_x509_certificate(data)],
    x509.load_pem_x509_certificates,
    pkcs7.load_der_pkcs7_certificates,
    pkcs7.load_pem_pkcs7_certificates,
)


class _Download(NamedTuple):
    """The certificates at one URL, or else why there are none."""

    expiry: Deadline
    certificates: Sequence[x509.Certificate] = ()
    problem: str = ""
    retryable: bool = False


class IssuerFinder:
    """Finds the missing part of a chain. It downloads by the ProtocolRouter's `send`, so the address guard holds.

    Concurrent requests for one URL share a download, and its outcome is cached.
    """

    def __init__(self, send: Send) -> None:
        self._send = send
        self._cache: OrderedDict[Hashable, _Download] = OrderedDict()
        self._downloads: dict[Hashable, asyncio.Task[_Download]] = {}

    async def aclose(self) -> None:
        downloads = list(self._downloads.values())
        for download in downloads:
            download.cancel()
        await asyncio.gather(*downloads, return_exceptions=True)

    async def extend(self, options: FetchOptions, chain: Sequence[bytes]) -> tuple[bytes, ...]:
        """Returns the intermediates above `chain[0]`: those in `chain`, and then at least one that is downloaded.

        It returns none if the chain names no further one. Raises FetchError if a download fails. All are in DER.
        """
        leaf = read_certificates(chain[0])
        known = [each for data in chain[1:_MAX_CANDIDATES] for each in read_certificates(data)]
        path = _extended(leaf, known)
        if not path:
            return ()
        failure = None
        for url in _issuer_urls(path[-1]):
            download = await self._shared_download(url, options)
            longer = _extended(path, [*download.certificates, *known])
            if len(longer) > len(path):
                return tuple(each.public_bytes(Encoding.DER) for each in longer[1:])
            if download.problem and (failure is None or download.retryable):
                detail = f"its issuer's certificate is not to be had from {url[:100]}: {download.problem}"
                failure = FetchError("tls_error", detail, download.retryable)
        if failure:
            raise failure
        return ()

    async def _shared_download(self, url: str, options: FetchOptions) -> _Download:
        key = (url, options.proxies)  # one job's broken proxy must not fail another job
        cached = self._cache.get(key)
        if cached is not None and cached.expiry.remaining() > 0:
            return cached
        if key not in self._downloads:
            self._downloads[key] = asyncio.create_task(self._download_and_cache(key, url, options))
        return await asyncio.shield(self._downloads[key])

    async def _download_and_cache(self, key: Hashable, url: str, options: FetchOptions) -> _Download:
        try:
            download = _Download(Deadline(_KEPT_SECONDS), await self._download(url, options))
        except FetchError as error:
            expiry = Deadline(_FAILED_SECONDS if error.retryable else _MISSING_SECONDS)
            download = _Download(expiry, (), error.detail, error.retryable)
        finally:
            del self._downloads[key]
        self._cache[key] = download
        self._cache.move_to_end(key)
        if len(self._cache) > MAX_CACHED:
            self._cache.popitem(last=False)
        return download

    async def _download(self, url: str, job_options: FetchOptions) -> list[x509.Certificate]:
        """Of the job it uses only the user agent and the proxies. Raises FetchError."""
        options = FetchOptions(
            job_options.user_agent, _DOWNLOAD_SECONDS, MAX_BYTES, proxies=job_options.proxies, completes_chains=False
        )
        for _ in range(_MAX_REDIRECTS + 1):
            response = await self._send(prepare(Request(url), options.user_agent), options, OpenGate())
            response.release()
            if response.location is None:
                return _certificates_in(response)
            url = response.location
        raise FetchError("bad_response", "too many redirects", False)


def read_certificates(data: bytes) -> list[x509.Certificate]:
    """Reads DER, PEM, or PKCS #7 in either. Servers label them too loosely for the content type to tell."""
    for read in _READERS:
        with contextlib.suppress(*_UNREADABLE):
            return read(data)[:_MAX_CANDIDATES]
    return []


def _certificates_in(response: Response) -> list[x509.Certificate]:
    status = response.status
    if status != 200:
        raise FetchError("bad_response", f"status {status}", status >= 500 or status in (408, 429))
    if response.cut:
        raise FetchError("bad_response", response.note or "it is cut short", len(response.body) < MAX_BYTES)
    certificates = read_certificates(response.body)
    if not certificates:
        raise FetchError("bad_response", "it is not a certificate", False)
    return certificates


def _extended(path: Sequence[x509.Certificate], candidates: Sequence[x509.Certificate]) -> list[x509.Certificate]:
    """Returns `path`, followed by each next issuer that is among `candidates`. Roots are left out."""
    path = list(path)
    while 0 < len(path) <= MAX_CHAIN:
        issuers = [each for each in candidates if each not in path and _is_intermediate_of(path[-1], each)]
        if not issuers:
            break
        path.append(max(issuers, key=lambda issuer: issuer.not_valid_after_utc))
    return path


def _is_intermediate_of(certificate: x509.Certificate, issuer: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(issuer)
        return issuer.subject != issuer.issuer
    except (InvalidSignature, *_UNREADABLE):
        return False


def _issuer_urls(certificate: x509.Certificate) -> list[str]:
    try:
        descriptions = certificate.extensions.get_extension_for_class(x509.AuthorityInformationAccess).value
    except (x509.ExtensionNotFound, *_UNREADABLE):
        return []
    urls = []
    for description in descriptions:
        location = description.access_location
        is_issuer = description.access_method == AuthorityInformationAccessOID.CA_ISSUERS
        is_url = isinstance(location, x509.UniformResourceIdentifier)
        if is_issuer and is_url and location.value.lower().startswith(("http://", "https://")):
            with contextlib.suppress(ValueError):
                urls.append(seed_url(location.value))
    return urls[:_MAX_URLS]
