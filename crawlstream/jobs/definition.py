"""A job's name and options, from what the user gave."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from crawlstream.agents.jobs.catalog import Catalog
from crawlstream.jobs.seeds import SeedSummary
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.options import FIXED_OPTIONS, JobOptions, check_together
from crawlstream.schemas.urls import hostname_of


def choose_name(given: str | None, summary: SeedSummary, options: Mapping[str, Any]) -> str:
    """The name that was given, else the one that the seeds bear, else one derived from them and the options."""
    if given is None and len(summary.jobs) > 1:
        raise InputError("The seeds name several jobs. Split the file, or put them all into one with --job")
    if name := given or next(iter(summary.jobs), None):
        return name
    # Only the options that were given count, so that a release with other defaults resumes the same job.
    digest = hashlib.blake2b(ascii((summary.fingerprint, sorted(options.items()))).encode(), digest_size=4)
    host = re.sub("[^a-z0-9.]+", "-", hostname_of(summary.first))[:60].strip("-.") if summary.first else ""
    return f"{host or 'job'}-{digest.hexdigest()}"


def create(catalog: Catalog, name: str, options: Mapping[str, Any]) -> JobSpec:
    """A job that has seen nothing, in place of any earlier one of this name."""
    spec = catalog.new_spec(name, check_together(JobOptions(**options)))
    catalog.define(spec)
    return spec


def amend(catalog: Catalog, spec: JobSpec, options: Mapping[str, Any], *, begun: bool) -> JobSpec:
    """Changes the options that were given. Once a job has begun, some cannot change."""
    check_not_cancelled(catalog, spec)
    changed = [name for name, value in options.items() if getattr(spec.options, name) != value]
    if fixed := [name for name in changed if name in FIXED_OPTIONS and begun]:
        raise InputError(
            f"The job {spec.name} has begun with another --{fixed[0].replace('_', '-')}, which cannot be changed. "
            "Give the same value, or another --job"
        )
    if changed:
        spec = replace(spec, options=check_together(replace(spec.options, **options)))
        catalog.define(spec)
    return spec


def check_not_cancelled(catalog: Catalog, spec: JobSpec) -> None:
    if catalog.state_of(spec) == "cancelled":
        raise InputError(
            f"The job {spec.name} was cancelled, and cannot go on. "
            "Start one with another name, or `crawlstream delete` it to use the name afresh"
        )


def find(catalog: Catalog, name: str) -> JobSpec:
    if name not in catalog.current:
        names = sorted(catalog.current)
        known = f". There are: {', '.join(names[:10])}{', ...' if len(names) > 10 else ''}" if names else ""
        raise InputError(f"There is no job named {name}{known}")
    return catalog.current[name]
