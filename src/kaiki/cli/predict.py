"""`kaiki predict`. Every input goes a batch at a time, so that its size does not matter."""

import io
import warnings
from argparse import Namespace
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any, BinaryIO, TextIO, cast

import polars as pl

from kaiki.api.model import Model
from kaiki.cli import predicted, table_files
from kaiki.cli.console import Console
from kaiki.cli.options import needs, read_options, saved_model
from kaiki.cli.outputs import check_outputs
from kaiki.cli.progress import showing_progress
from kaiki.data.from_polars import column_from_polars
from kaiki.data.source import InMemory, Origin
from kaiki.data.threads import Arithmetic
from kaiki.errors import KaikiError, KaikiWarning
from kaiki.files.output import atomic_write, check_fits_sheet, output_ending
from kaiki.files.scan import Batches, Scan
from kaiki.files.selection import Selection, chosen_names
from kaiki.inference import prediction
from kaiki.inference.new_rows import Matcher, NewRows
from kaiki.messages import Message, inert
from kaiki.notes import Note


def run(arguments: Namespace, console: Console) -> None:
    """Write the input's cells and then the predictions."""
    if arguments.interval and arguments.scale != "response":
        raise KaikiError(
            "Intervals are on the response's scale. Leave out --scale {scale} or --interval.",
            scale=arguments.scale,
        )
    path = None if arguments.output == "-" else arguments.output
    check_outputs({"-o": path}, [arguments.data, arguments.model], prints=path is None)
    ending = output_ending(path or "", table_files.ENDINGS)
    is_text = ending in table_files.SEPARATORS
    if arguments.bom and not is_text:
        raise needs("--bom", "-o *.csv")
    model = saved_model(arguments)
    to_screen = path is None and console.out.isatty()
    with showing_progress(console, Message("Reading and predicting"), wanted=not to_screen):
        job = _Job(model, Scan(arguments.data, read_options(arguments)), arguments, is_text)
        frames = job.frames()
        first = next(frames)  # most refusals come here, before anything is written
        frames, headings = chain([first], frames), [job.headings.get(name, name) for name in first.columns]
        with atomic_write(path) if path else _standard_output(console) as file:
            if is_text:
                table_files.write_text(frames, headings, file, ending, arguments.bom and not to_screen)
            elif ending == ".parquet":
                table_files.write_parquet(frames, file)
            else:
                check_fits_sheet(job.batches.contents.places.height, first.width)
                table_files.write_workbook(frames, headings, file)
    for doubt in job.doubts.values():
        console.tell(doubt, warning=True)
    for note in job.notes():
        console.tell(note.message, note.warning)


class _Job:
    """A model matched with the columns of new data."""

    def __init__(self, model: Model, scan: Scan, arguments: Namespace, as_written: bool) -> None:
        """Unless the input is echoed `as_written`, all its columns are typed as `read` types them."""
        self._model = model.estimates.without_groups if arguments.no_groups else model.estimates
        self._arguments, self._ranges = arguments, model.estimates.ranges
        #: The warnings of all the batches, one of each kind.
        self.doubts: dict[object, Message] = {}
        first, *others = (table.header for table in scan.tables)
        #: The columns that every file has, each with its heading as written, which may be empty or repeated.
        self.headings = {
            name: first.written[position]
            for position, name in enumerate(first.names)
            if not (position in first.idle and position in first.unlisted)  # the row numbers of pandas
            and all(name in other.positions for other in others)
        }
        optional = prediction.optional_columns(self._model) if arguments.interval == "prediction" else ()
        self._matcher, self._blanks, self._as_written = Matcher(self._model.design, optional), 0, as_written
        self._needed, every = chosen_names(scan.tables, self._matcher), list(self.headings)
        names, echoed = (self._needed, every) if as_written else ([*dict.fromkeys(every + self._needed)], [])
        self.batches = Batches(scan, Selection(names, self._needed, self._matcher.text, echoed=echoed))

    def frames(self) -> Iterator[pl.DataFrame]:
        """The rows to write. There is at least one frame, if only for its header."""
        start = 0
        pairs = self.batches.with_echo() if self._as_written else ((batch, batch) for batch in self.batches)
        for batch, echo in pairs:
            cells = pl.DataFrame([echo[name] for name in self.headings])
            with self._gathering_doubts():
                added = self._predicted(batch, start)
            yield self._joined(cells, added)
            start += batch.height
        if not start:
            empty = pl.DataFrame(schema=dict.fromkeys(self._needed, pl.Float64))
            yield self._joined(pl.DataFrame(schema=list(self.headings)), self._predicted(empty, 0))

    def notes(self) -> Iterator[Note]:
        """What was assumed, once all the frames are made."""
        yield from (*self.batches.contents.notes, *self._matcher.notes)
        if (outcomes := self._model.outcomes) and self._model.likelihood.models_events:
            message = Message(
                'The predictions are for the event {name} = "{event}", against "{other}".',
                name=self._model.design.response_label,
                event=outcomes[1],
                other=outcomes[0],
            )
            yield Note("event", message)
        if self._blanks:
            message = Message(
                "Rows without a prediction, as a predictor is missing, unseen or out of range: {count}.",
                count=self._blanks,
            )
            yield Note("no_prediction", message)

    @contextmanager
    def _gathering_doubts(self) -> Iterator[None]:
        """A warning keeps its first row, and counts the rows of every batch."""
        with warnings.catch_warnings(record=True) as caught:
            yield
        for warning in (record.message for record in caught):
            if not isinstance(warning, KaikiWarning):
                warnings.warn(warning, stacklevel=1)
                continue
            template, values = warning.message.template, cast(dict[str, Any], warning.message.values)
            kind = template, values.get("name")
            earlier = self.doubts.setdefault(kind, warning.message)
            if earlier is not warning.message and "count" in values:
                count = earlier.values["count"] + values["count"]
                self.doubts[kind] = Message(earlier.template, **earlier.values | {"count": count})

    @Arithmetic()
    def _predicted(self, batch: pl.DataFrame, start: int) -> list[pl.Series]:
        read = self.batches.contents
        origin = replace(Origin.of(read), locator=lambda row: read.places.locate(start + row))
        source = InMemory(
            {name: column_from_polars(batch[name]) for name in self._needed}, batch.height, origin
        )
        arguments = self._arguments
        rows = NewRows(
            source, self._matcher.names, self._model.notes, arguments.unseen or "refuse", self._ranges
        )
        if arguments.interval:
            return predicted.with_interval(self._model, rows, arguments.interval, arguments.level)
        return predicted.on_scale(self._model, rows, arguments.scale)

    def _joined(self, written: pl.DataFrame, added: list[pl.Series]) -> pl.DataFrame:
        self._blanks += added[0].null_count()
        taken = set(self.headings)
        for column in added:
            taken.add(name := _unused(column.name, taken))
            written = written.hstack([column.alias(name)])
        return written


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
