"""Extraction rules."""

import msgspec


class Field(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str


class Rule(msgspec.Struct, frozen=True, omit_defaults=True):
    fields: tuple[Field, ...] = ()


def read_fields(value: object) -> tuple[Field, ...]:
    raise NotImplementedError


def read_rules(value: object) -> tuple[Rule, ...]:
    raise NotImplementedError
