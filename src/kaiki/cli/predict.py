"""`kaiki predict`. Every input goes a batch at a time, so that its size does not matter."""

import codecs
import io
from argparse import Namespace
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, BinaryIO, TextIO, cast

import polars as pl

from kaiki.api.model import Model, load
from kaiki.cli.console import Console
from kaiki.cli.options import read_options
from kaiki.cli.outputs import check_outputs
from kaiki.cli.progress import showing_progress
from kaiki.data.from_polars import column_from_polars
from kaiki.data.source import InMemory, Origin
from kaiki.data.threads import Arithmetic
from kaiki.errors import KaikiError
from kaiki.files.output import atomic_write, write_csv
from kaiki.files.scan import Batches, Scan
from kaiki.formula.names import ColumnNames
from kaiki.inference import prediction
from kaiki.inference.records import Columns
from kaiki.messages import Message, inert
from kaiki.notes import Note


def run(arguments: Namespace, console: Console) -> None:
    """Write the input's cells as they were written, then the predictions."""
    if arguments.interval and arguments.scale == "link":
        raise KaikiError("Intervals are on the response's scale. Leave out --scale link or --interval.")
    path = None if arguments.output == "-" else arguments.output
    check_outputs({"-o": path}, arguments.data, [arguments.model], prints=path is None)
    model = load(arguments.model)
    to_screen = path is None and console.out.isatty()
    with showing_progress(console, Message("Reading and predicting"), wanted=not to_screen):
        job = _Job(model, Scan(arguments.data, read_options(arguments)), arguments)
        frames = job.frames()
        first = next(frames)  # most refusals come here, before anything is written
        with atomic_write(path) if path else _standard_output(console) as file:
            file.write(codecs.BOM_UTF8 if arguments.bom and not to_screen else b"")
            headings = pl.DataFrame([[job.echoed.get(name, name) for name in first.columns]], orient="row")
            for frame in chain([headings, first], frames):
                write_csv(frame, file, header=False)
    for note in job.notes():
        console.tell(note.message, note.warning)


class _Job:
    """A model matched with the columns of new data."""

    def __init__(self, model: Model, scan: Scan, arguments: Namespace) -> None:
        self._model, self._arguments, self.echoed = model.estimates, arguments, scan.echoed
        self._matches: dict[str, str] = {}
        self._notes: list[Note] = []
        self._blanks = 0
        names, kinds = scan.choose(self._match), self._model.design.kinds
        # A few new rows may hold only levels that look like numbers, such as 10 and 1.50.
        text = [self._matches[own] for own, kind in kinds.items() if kind == "text"]
        self._batches, self._written = scan.select_text(names, text)
        _refuse_strays(self._batches)

    def _match(self, names: list[str]) -> list[str]:
        columns = ColumnNames(names)
        self._matches = {own: columns.require(own) for own in self._model.design.kinds}
        if self._arguments.interval == "prediction":
            optional = prediction.optional_columns(self._model)
            self._matches |= {own: given for own in optional if (given := columns.find(own)) is not None}
        self._notes = list(columns.notes.values())
        return list(self._matches.values())

    def frames(self) -> Iterator[pl.DataFrame]:
        """The rows to write. There is at least one frame, if only for its header."""
        start = 0
        for batch, written in zip(self._batches, self._written, strict=True):
            yield self._joined(written, self._predicted(batch, start))
            start += batch.height
        if not start:
            empty = pl.DataFrame(schema=dict.fromkeys(self._batches.names, pl.Float64))
            yield self._joined(pl.DataFrame(schema=list(self.echoed)), self._predicted(empty, 0))

    def notes(self) -> Iterator[Note]:
        """What was assumed, once all the frames are made."""
        yield from (*self._batches.notes, *self._notes)
        if self._blanks:
            message = Message(
                "Rows without a prediction, as a predictor is missing or out of range: {count}.",
                count=self._blanks,
            )
            yield Note("no_prediction", message)

    @Arithmetic()
    def _predicted(self, batch: pl.DataFrame, start: int) -> Columns:
        origin = Origin(lambda row: self._batches.locate(start + row))
        for own, kind in self._model.design.kinds.items():
            if kind == "date":
                _refuse_numbers_for_dates(batch[self._matches[own]], origin)
        source = InMemory({column.name: column_from_polars(column) for column in batch}, batch.height, origin)
        rows, arguments = prediction.NewRows(source, self._matches), self._arguments
        if not arguments.interval:
            return {"prediction": prediction.predict(self._model.equation, rows, arguments.scale)}
        columns = prediction.predict_interval(self._model, rows, arguments.interval, arguments.level)
        return {"prediction": columns.pop("estimate"), **columns}

    def _joined(self, written: pl.DataFrame, predicted: Columns) -> pl.DataFrame:
        added = [
            pl.Series(_unused(name, self.echoed), values, nan_to_null=True)
            for name, values in predicted.items()
        ]
        self._blanks += added[0].null_count()
        return written.hstack(added)


def _refuse_strays(batches: Batches) -> None:
    for column, (row, text) in batches.strays.items():
        raise KaikiError(
            'Column {column} is mostly numbers or dates, but {place} has "{value}". '
            "Correct or empty that cell.",
            column=column,
            place=batches.locate(row),
            value=text,
        )


def _refuse_numbers_for_dates(column: pl.Series, origin: Origin) -> None:
    """A model counts days from 1970, but in a file 45294 is a spreadsheet's serial and 20240103 a date."""
    if column.dtype.is_numeric() and column.count():
        row = column.is_not_null().arg_true()[0]
        raise KaikiError(
            "Column {column} must hold dates, but {place} has the number {value}. Write it as in 2024-01-05.",
            column=column.name,
            place=origin.locator(row),
            value=column[row],
        )


def _unused(name: str, taken: Collection[str]) -> str:
    """An input may have a `prediction` of its own, which is kept."""
    candidates = (name, *(f"{name}_{number}" for number in range(2, len(taken) + 2)))
    return next(candidate for candidate in candidates if candidate not in taken)


@contextmanager
def _standard_output(console: Console) -> Iterator[BinaryIO]:
    with console.writing() as out:
        yield cast(BinaryIO, _Screen(out)) if out.isatty() else out.buffer


class _Screen(io.RawIOBase):
    """Takes whole lines in UTF-8, and shows them in the terminal's encoding with control characters inert."""

    def __init__(self, out: TextIO) -> None:
        self._out = out

    def write(self, data: Any) -> int:
        self._out.write("\n".join(map(inert, data.decode().split("\n"))))
        return len(data)
