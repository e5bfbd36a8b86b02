"""Reads one record of the `seeds` topic. Whatever it holds, the result is a seed that gets an answer."""

import contextlib
from typing import Any

import msgspec
import orjson

from crawlstream.schemas.jobs import DEFAULT_JOB, check_job_name
from crawlstream.schemas.messages import RawSeed
from crawlstream.schemas.posts import check_size, encode_form, encode_json, read_method
from crawlstream.schemas.records import Seed
from crawlstream.schemas.urls import MAX_URL_LENGTH

MAX_META_BYTES = 64 * 1024
_PRIORITY_LIMIT = 2**31 - 1


def read_seed_record(value: bytes | None) -> tuple[str, RawSeed]:
    """The name of its job, and the seed, whose `job` the caller fills in."""
    try:
        text = (value or b"").decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        return DEFAULT_JOB, raw_seed(b"", Seed((value or b"").decode(errors="replace")), "not UTF-8 text")
    if not text.startswith(("{", '"')):
        return DEFAULT_JOB, raw_seed(b"", Seed(text))
    try:
        fields = msgspec.json.decode(text)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        return DEFAULT_JOB, raw_seed(b"", Seed(text), f"not valid JSON ({error})")
    return _from_fields(fields if isinstance(fields, dict) else {"url": fields}, text)


def _from_fields(fields: dict[str, Any], text: str) -> tuple[str, RawSeed]:
    job = DEFAULT_JOB
    problem = None
    if fields.get("job") is not None:
        try:
            job = check_job_name(fields["job"])
        except ValueError as error:
            problem = f'"job" {error}'
    with contextlib.suppress(msgspec.ValidationError):
        return job, raw_seed(b"", msgspec.convert(fields | {"job": None}, Seed, strict=False), problem)
    url = fields.get("url")
    meta = fields.get("meta")
    seed = Seed(url if isinstance(url, str) else text, meta=meta if isinstance(meta, dict) else None)
    return job, raw_seed(b"", seed, problem or _wrong_field(fields))


def _wrong_field(fields: dict[str, Any]) -> str:
    if not isinstance(fields.get("url"), str):
        return '"url" is missing, or is not text'
    if not isinstance(fields.get("meta"), dict | None):
        return '"meta" must be an object'
    try:
        request_of(Seed("", method=fields.get("method"), form=fields.get("form"), json=fields.get("json")))
    except ValueError as error:
        return str(error)
    return '"priority" must be a whole number, and "refetch" true or false'


def request_of(seed: Seed) -> tuple[str, bytes | None]:
    """The seed's URL, and its body if it is a POST. A GET's form goes into the URL. Raises ValueError."""
    method = None if seed.method is None else read_method(seed.method)
    if seed.json is not None:
        if seed.form is not None:
            raise ValueError("it can have form or json, but not both")
        if method == "GET":
            raise ValueError("json needs the method POST")
        return seed.url, check_size(encode_json(seed.json))
    if seed.form is None:
        return seed.url, b"" if method == "POST" else None
    body = check_size(encode_form(seed.form))
    if method != "GET":
        return seed.url, body
    url = seed.url.partition("#")[0]
    separator = "&" if "?" in url else "?"
    return url + separator + body.decode() if body else url, None


def raw_seed(job: bytes, seed: Seed, problem: str | None = None) -> RawSeed:
    """Bounds every part, so that the seed and its answer fit any topic."""
    meta = None
    if seed.meta:
        try:
            meta = msgspec.json.encode(seed.meta)  # unlike orjson, it keeps integers of any size
            orjson.loads(meta)
        except (ValueError, RecursionError) as error:
            meta = None
            problem = problem or f'"meta" cannot be written as JSON ({error})'
    if meta and len(meta) > MAX_META_BYTES:
        meta = None
        problem = problem or f'"meta" is over {MAX_META_BYTES // 1024} KiB'
    whole_url = seed.url
    body = None
    try:
        whole_url, body = request_of(seed)
    except ValueError as error:
        problem = problem or str(error)
    url = whole_url[:MAX_URL_LENGTH].encode(errors="replace").decode()
    if len(whole_url) > MAX_URL_LENGTH:
        problem = problem or f"longer than {MAX_URL_LENGTH:,} characters"
    priority = max(-_PRIORITY_LIMIT, min(_PRIORITY_LIMIT, seed.priority or 0))
    return RawSeed(job, url, priority, meta, bool(seed.refetch), problem, body)
