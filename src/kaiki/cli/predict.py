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
from kaiki.estimation.records import Columns
from kaiki.files.output import atomic_write, write_csv
from kaiki.files.scan import Scan
from kaiki.inference import prediction
from kaiki.inference.new_rows import Matcher, NewRows
from kaiki.messages import Message, inert
from kaiki.notes import Note


def run(arguments: Namespace, console: Console) -> None:
    """Write the input's cells as they were written, then the predictions."""
    if arguments.interval and arguments.scale == "link":
        raise KaikiError("Intervals are on the response's scale. Leave out --scale link or --interval.")
    path = None if arguments.output == "-" else arguments.output
    check_outputs({"-o": path}, arguments.data, [arguments.model], prints=path is None)
    model = _load(arguments)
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


def _load(arguments: Namespace) -> Model:
    try:
        return load(arguments.model)
    except KaikiError as error:
        if arguments.data.lower().endswith(".json") and not arguments.model.lower().endswith(".json"):
            raise KaikiError(
                "The model comes first, then the data: kaiki predict {model} {data}",
                model=arguments.data,
                data=arguments.model,
            ) from error
        raise


class _Job:
    """A model matched with the columns of new data."""

    def __init__(self, model: Model, scan: Scan, arguments: Namespace) -> None:
        self._model, self._arguments, self.echoed = model.estimates, arguments, scan.echoed
        optional = prediction.optional_columns(self._model) if arguments.interval == "prediction" else ()
        self._matcher, self._blanks = Matcher(self._model.design, optional), 0
        self._batches, self._written = scan.select_text(scan.choose(self._matcher), self._matcher.text)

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
        yield from (*self._batches.notes, *self._matcher.notes)
        if self._blanks:
            message = Message(
                "Rows without a prediction, as a predictor is missing or out of range: {count}.",
                count=self._blanks,
            )
            yield Note("no_prediction", message)

    @Arithmetic()
    def _predicted(self, batch: pl.DataFrame, start: int) -> Columns:
        strays = {} if start else self._batches.strays
        origin = Origin(
            lambda row: self._batches.locate(start + row), self._batches.notes, strays, is_file=True
        )
        source = InMemory({column.name: column_from_polars(column) for column in batch}, batch.height, origin)
        rows, arguments = NewRows(source, self._matcher.names, self._model.notes), self._arguments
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
