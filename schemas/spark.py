"""A record's fields as a schema for Spark's `from_json`, in its DDL."""

from crawlstream.schemas.columns import Column, ColumnType, columns_of

_TYPES = {
    ColumnType.VERSION: "INT",
    ColumnType.TEXT: "STRING",
    ColumnType.BOOLEAN: "BOOLEAN",
    ColumnType.COUNT: "INT",
    ColumnType.BYTE_COUNT: "BIGINT",
    ColumnType.STATUS: "INT",
    ColumnType.TIMESTAMP: "TIMESTAMP",
    ColumnType.BASE64: "BINARY",  # Spark decodes it
    ColumnType.JSON: "STRING",  # Spark keeps an object as its JSON
    ColumnType.TEXT_LIST: "ARRAY<STRING>",
    ColumnType.TEXT_MAP: "MAP<STRING, STRING>",
}


def spark_schema(record: type) -> str:
    return ",\n".join(f"`{column.name}` {_type_of(column)}" for column in columns_of(record))


def _type_of(column: Column) -> str:
    if column.element:
        members = ", ".join(f"`{inner.name}`: {_type_of(inner)}" for inner in columns_of(column.element))
        return f"STRUCT<{members}>" if column.type is ColumnType.RECORD else f"ARRAY<STRUCT<{members}>>"
    return _TYPES[column.type]
