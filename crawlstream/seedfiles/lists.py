"""Reads a seed file that has one seed on each line: a bare URL, or a JSON object."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from crawlstream.schemas.jobs import check_job_name
from crawlstream.schemas.records import Seed
from crawlstream.schemas.seeds import request_of
from crawlstream.seedfiles.checks import (
    LINE_TOO_LONG,
    MAX_UNMEASURED_LENGTH,
    OnProblem,
    as_invalid,
    is_comment,
    plain_url,
    size_problem,
    url_problem,
)
from crawlstream.seedfiles.headers import name_rank
from crawlstream.seedfiles.lines import MAX_LINE, Line

_decode = msgspec.json.Decoder().decode
_END_COMMENT = re.compile(r"\s#(?:\s|$)|\s\s#|\t#")
_SECOND_URL = re.compile(r"\shttps?://", re.IGNORECASE)
_HTTP_METHOD = re.compile("GET|POST|PUT|PATCH|DELETE", re.IGNORECASE)
_QUOTED = re.compile(r"""(?:"([^"]*(?:""[^"]*)*)"|'([^']*+)'),?""")


def read_list(lines: Iterable[Line], on_problem: OnProblem) -> Iterator[Seed]:
    for number, line in lines:
        if plain_url(line):
            yield Seed(line)
            continue
        text = line.strip()
        if not text or is_comment(text):
            continue
        problem: str | None
        if len(line) > MAX_LINE:
            seed = as_invalid(Seed(text))
            problem = LINE_TOO_LONG
        elif text[0] == "{":
            seed, problem = from_object(text)
        elif text.strip(',;"\t '):
            seed, problem = _from_text(text)
        else:  # a spreadsheet's empty row
            continue
        if problem:
            on_problem(number, problem)
        yield seed


def bare_url(text: str) -> str:
    """A stripped line without a comment at its end, or quotes around it."""
    if "#" in text and (comment := _END_COMMENT.search(text)):
        text = text[: comment.start()].rstrip()
    if quoted := _QUOTED.fullmatch(text):
        if quoted[1] is None:
            return quoted[2].strip()
        try:
            return str(_decode(text.removesuffix(","))).strip()
        except (ValueError, msgspec.DecodeError):
            return quoted[1].replace('""', '"').strip()
    return text


def _from_text(text: str) -> tuple[Seed, str | None]:
    url = bare_url(text)
    problem = url_problem(url)
    if not problem and _SECOND_URL.search(url):
        return as_invalid(Seed(text)), "more than one URL on the line"
    return Seed(url), problem


def from_object(text: str) -> tuple[Seed, str | None]:
    """The seed that a JSON object stands for, and what is wrong with it."""
    try:
        fields = _parse(text.removesuffix(","))
    except (ValueError, msgspec.DecodeError, RecursionError):
        return as_invalid(Seed(text)), "not valid JSON"
    seed = Seed(text)
    try:
        _fill(seed, fields)
    except ValueError as error:
        return as_invalid(seed), str(error)
    return seed, url_problem(seed.url) or (size_problem(seed) if len(text) > MAX_UNMEASURED_LENGTH else None)


def _parse(text: str) -> Any:
    try:
        return _decode(text)
    except msgspec.DecodeError:
        # Python's own json module writes NaN for a missing number.
        return _decode(json.dumps(json.loads(text, parse_constant=lambda _: None)))


def _fill(seed: Seed, fields: dict[str, Any]) -> None:
    """Fills the seed in from a JSON object. It sets the URL last, so that a bad line's seed keeps the line's text."""
    key = "url" if "url" in fields else max(fields, key=name_rank, default="")
    url = fields.pop(key) if key == "url" or name_rank(key) else None
    if fields:
        job = fields.pop("job", None)
        priority = fields.pop("priority", None)
        refetch = fields.pop("refetch", None)
        meta = fields.pop("meta", None)
        _take_request(seed, fields)
        seed.meta = (fields | meta if isinstance(meta, dict) else fields) or None
        if job is not None:
            try:
                seed.job = check_job_name(job)
            except ValueError as error:
                raise ValueError(f'"job" {error}') from None
        if meta is not None and not isinstance(meta, dict):
            raise ValueError('"meta" must be an object')
        if priority is not None:
            seed.priority = _convert(priority, int, '"priority" must be a whole number')
        if refetch is not None:
            seed.refetch = _convert(refetch, bool, '"refetch" must be true or false')
    if not isinstance(url, str):
        raise ValueError('"url" is missing, or is not text')
    request_of(seed)
    seed.url = url.strip()


def _take_request(seed: Seed, fields: dict[str, Any]) -> None:
    """A key that is plainly the user's own data, as in "form": "10-K", is left for `meta`."""
    for key in ("method", "form", "json"):
        if fields.get(key) is None:
            fields.pop(key, None)
    if _HTTP_METHOD.fullmatch(str(fields.get("method"))):
        seed.method = fields.pop("method")
    if isinstance(fields.get("form"), dict) or (seed.method and fields.get("form")):
        seed.form = fields.pop("form")
    if isinstance(fields.get("json"), dict | list) or (seed.method and fields.get("json")):
        seed.json = fields.pop("json")
    if seed.method and seed.form is None and seed.json is None:  # it may be a record of `pages` or `unfetched`
        seed.form = fields.pop("request_body", None)


def _convert(value: object, kind: type, problem: str) -> Any:
    try:
        return value if type(value) is kind else msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError:
        raise ValueError(problem) from None
