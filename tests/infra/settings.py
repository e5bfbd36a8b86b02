from dataclasses import fields

from crawlstream.schemas.settings import Settings, read_settings, variable_of

_KNOWN = {variable_of(field.name) for field in fields(Settings)}


def settings_of(variables) -> Settings:
    """As a worker reads them, except that one which it would ignore is an error."""
    assert {name for name in variables if name.startswith("CRAWLSTREAM_")} - _KNOWN == set()
    return read_settings(environ=variables)
