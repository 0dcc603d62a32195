"""Reading tables whose columns have types, as one table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from kaiki.errors import KaikiError
from kaiki.files.columns import without_nan
from kaiki.files.places import Places
from kaiki.files.sources import damaged
from kaiki.files.tables import TypedTable
from kaiki.files.text_reading import Reading

Schema = dict[str, pl.DataType]


@contextmanager
def refusing_damage(name: str) -> Iterator[None]:
    """Turn Polars' complaints about a file into a refusal that names it."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise damaged(name, error) from error


def describe(tables: Sequence[TypedTable], names: Sequence[str]) -> Reading:
    """The notes and places of typed tables, which need no pass over the rows."""
    places = Places()
    for table in tables:
        places.add_run(table.origin, 1, table.height)
    notes = (table.column_notes[name] for table in tables for name in names if name in table.column_notes)
    return Reading({}, tuple(dict.fromkeys(notes)), places)


def shared_schema(tables: Sequence[TypedTable], names: Sequence[str]) -> Schema:
    """The type that holds each column's values in all files."""
    schema = {}
    for name in names:
        first, *others = [t for t in tables if t.height and t.schema[name] != pl.Null] or tables[:1]
        dtype = _usual(first.dtype(name))
        for table in others:
            if (wider := _wider(dtype, _usual(table.dtype(name)))) is None:
                raise KaikiError(
                    "Column {column} is {type} in {file} but {other_type} in {other_file}. "
                    "Write the files with the same types.",
                    column=name,
                    type=str(first.schema[name]),
                    file=first.origin.file,
                    other_type=str(table.schema[name]),
                    other_file=table.origin.file,
                )
            dtype = wider
        schema[name] = dtype
    return schema


def read_rows(table: TypedTable, schema: Schema, start: int, count: int) -> pl.DataFrame:
    """Some consecutive rows of a table."""
    if not schema or not table.height:
        return pl.DataFrame(schema=schema, height=0 if schema else min(count, table.height - start))
    with refusing_damage(table.origin.file):
        return conformed(projected(table.frame, table.names, schema).slice(start, count).collect(), schema)


def projected(frame: pl.LazyFrame, names: Sequence[str], schema: Schema) -> pl.LazyFrame:
    """Select by position, because Polars takes a name such as * or ^x$ for a pattern."""
    positions = {name: position for position, name in enumerate(names)}
    return frame.select(pl.nth(positions[name]).alias(str(i)) for i, name in enumerate(schema))


def conformed(frame: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Projected rows under their own names and shared types, with null for NaN."""
    columns = zip(schema.items(), frame, strict=True)
    return pl.DataFrame({name: without_nan(_cast(column, dtype)) for (name, dtype), column in columns})


def _cast(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if column.dtype == dtype:
        return column
    return (column.cast(pl.String) if isinstance(dtype, pl.Enum) else column).cast(dtype)


def _usual(dtype: pl.DataType) -> pl.DataType:
    if dtype.is_decimal() or dtype == pl.Null:
        return pl.Float64()
    return pl.String() if dtype == pl.Categorical else dtype


def _wider(a: pl.DataType, b: pl.DataType) -> pl.DataType | None:
    if a == b:
        return a
    if a.is_numeric() and b.is_numeric():
        return pl.Int64() if a.is_integer() and b.is_integer() and pl.UInt64 not in (a, b) else pl.Float64()
    if isinstance(a, pl.Enum) and isinstance(b, pl.Enum):
        return pl.Enum(list(dict.fromkeys([*a.categories, *b.categories])))
    families = {a.base_type(), b.base_type()}
    if families == {pl.String, pl.Enum}:
        return pl.String()
    if families <= {pl.Date, pl.Datetime}:
        zoned = [isinstance(dtype, pl.Datetime) and bool(dtype.time_zone) for dtype in (a, b)]
        return pl.Datetime("us", "UTC" if zoned[0] else None) if zoned[0] == zoned[1] else None
    return None
