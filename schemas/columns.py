"""A record's fields as the columns of a table. Each file format maps a `ColumnType` to a type of its own."""

from dataclasses import is_dataclass
from enum import Enum, auto
from types import NoneType
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin, get_type_hints


class ColumnType(Enum):
    """What a field holds. Most follow from the field's Python type, and `records.py` names the others."""

    VERSION = auto()  # of the schema
    TEXT = auto()
    BOOLEAN = auto()
    COUNT = auto()  # from 0, and within 32 bits
    BYTE_COUNT = auto()  # a count whose column has 64 bits
    STATUS = auto()  # of HTTP
    TIMESTAMP = auto()  # RFC 3339
    BASE64 = auto()
    JSON = auto()  # any object
    TEXT_LIST = auto()
    TEXT_MAP = auto()
    RECORD = auto()
    RECORD_LIST = auto()


_BY_PYTHON_TYPE: dict[object, ColumnType] = {
    Literal[1]: ColumnType.VERSION,
    str: ColumnType.TEXT,
    Literal["created", "updated", "deleted"]: ColumnType.TEXT,
    bool: ColumnType.BOOLEAN,
    int: ColumnType.COUNT,
    dict[str, Any]: ColumnType.JSON,
    list[str]: ColumnType.TEXT_LIST,
    dict[str, str]: ColumnType.TEXT_MAP,
}


class Column(NamedTuple):
    """One field of a record."""

    name: str
    type: ColumnType
    nullable: bool
    element: Any = None  # the class of a RECORD, or of a RECORD_LIST's records


def columns_of(record: type) -> tuple[Column, ...]:
    """The fields of one of the classes in `records.py`, in their order."""
    hints = get_type_hints(record, include_extras=True)
    return tuple(_column(name, hint) for name, hint in hints.items())


def _column(name: str, hint: Any) -> Column:
    if get_origin(hint) is Annotated:
        hint, declared = get_args(hint)
        return Column(name, declared, nullable=NoneType in get_args(hint))
    if NoneType in get_args(hint):
        [present] = [each for each in get_args(hint) if each is not NoneType]
        return _column(name, present)._replace(nullable=True)
    if hint in _BY_PYTHON_TYPE:
        return Column(name, _BY_PYTHON_TYPE[hint], nullable=False)
    if is_dataclass(hint):
        return Column(name, ColumnType.RECORD, nullable=False, element=hint)
    if get_origin(hint) is list and is_dataclass(get_args(hint)[0]):
        return Column(name, ColumnType.RECORD_LIST, nullable=False, element=get_args(hint)[0])
    raise TypeError(f"The field {name} has the type {hint}, for which there is no ColumnType")
