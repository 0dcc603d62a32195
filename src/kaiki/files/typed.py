"""Reading tables whose columns have types, as one table."""

from collections.abc import Iterator, Sequence

import polars as pl

from kaiki.errors import KaikiError
from kaiki.files.selection import Selection, naming_notes
from kaiki.files.tables import Contents, Declared, Places, TypedTable, frame_of
from kaiki.files.text.cells import as_text, without_marks


class TypedColumns:
    """Some columns, each in the type that holds its values in all the tables."""

    def __init__(self, tables: Sequence[TypedTable], wanted: Selection, marks: Sequence[str] | None) -> None:
        self.tables, self._marks, self.schema = tables, marks, {}
        self._declared: dict[str, list[Declared]] = {}
        self.contents = contents = Contents([], Places(), weight=tables[0].weight)
        for table in tables:
            contents.places.add(table.location, range(1, table.height + 1))
            contents.notes += naming_notes(table, wanted.names)
        for name in dict.fromkeys([*wanted.names, *wanted.echoed]):
            parts = self._declared[name] = [_declared(t, name, name in wanted.factors) for t in tables]
            self.schema[name] = _shared_type(name, tables, parts)
            contents.notes += [part.note for part in parts if part.note and name in wanted.names]
            if codebook := {label: code for part in parts for code, label in part.labels.items()}:
                contents.codebooks[name] = codebook
        contents.notes = list(dict.fromkeys(contents.notes))

    def read(self, table: TypedTable, rows: int, part: int = 0) -> Iterator[pl.DataFrame]:
        """A table's rows from one of its parts on, in frames of about so many."""
        positions, index = [table.header.positions[name] for name in self.schema], self.tables.index(table)
        for batch in table.read(positions or [0], rows, part):
            columns = {}
            for (name, dtype), column in zip(self.schema.items(), batch, strict=False):
                column, labels = without_marks(column, self._marks), self._declared[name][index].labels
                if labels and dtype == pl.Enum:
                    column = column.replace_strict(labels, default=None, return_dtype=pl.String)
                column = as_text(column) if dtype == pl.Enum and column.dtype != dtype else column
                columns[name] = column if column.dtype == dtype else column.cast(dtype)
            yield frame_of(columns, len(batch[0]))


def _declared(table: TypedTable, name: str, as_factor: bool) -> Declared:
    """In a factor, a value without a label goes by its code."""
    declared = table.declared(position := table.header.positions[name])
    if declared.is_factor or not (declared.labels and as_factor):
        return declared
    codes = pl.concat(column.unique() for [column] in table.read([position], 1 << 20, 0)).drop_nulls()
    labels = {**dict(zip(codes, as_text(codes), strict=True)), **declared.labels}
    return declared._replace(labels=dict(sorted(labels.items())), is_factor=True)


def _shared_type(name: str, tables: Sequence[TypedTable], parts: list[Declared]) -> pl.DataType:
    if all(part.is_factor for part in parts):
        return pl.Enum(list(dict.fromkeys(label for part in parts for label in part.labels.values())))
    pairs = list(zip(tables, parts, strict=True))
    files = {part.dtype: table.location.file for table, part in [p for p in pairs if p[0].height] or pairs}
    first, *others = [dtype for dtype in files if dtype != pl.Null] or [pl.Float64()]
    dtype = (
        pl.Float64() if isinstance(first, pl.Decimal) and first.scale else first
    )  # long numbers stay exact
    for other in others:
        if (wider := _wider(dtype, other)) is None:
            raise KaikiError(
                "Column {column} is {type} in {file} but {other_type} in {other_file}. Write them alike.",
                column=name,
                type=str(first),
                file=files[first],
                other_type=str(other),
                other_file=files[other],
            )
        dtype = wider
    return dtype


def _wider(a: pl.DataType, b: pl.DataType) -> pl.DataType | None:
    if a.is_numeric() and b.is_numeric():
        integer = pl.Int128() if pl.UInt64 in (a, b) else pl.Int64()
        return integer if a.is_integer() and b.is_integer() else pl.Float64()
    if isinstance(a, pl.Enum) and isinstance(b, pl.Enum):
        return pl.Enum(list(dict.fromkeys([*a.categories, *b.categories])))
    families, zones = {a.base_type(), b.base_type()}, {getattr(dtype, "time_zone", None) for dtype in (a, b)}
    if families <= {pl.Date, pl.Datetime} and (len(zones) == 1 or None not in zones):
        return pl.Datetime("us", zones.pop() if len(zones) == 1 else "UTC")
    return pl.String() if families <= {pl.String, pl.Enum, pl.Categorical} else None
