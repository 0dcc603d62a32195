"""Which columns to read from a set of tables."""

from collections.abc import Callable, Collection, Iterator, Sequence
from string import printable
from typing import NamedTuple

from kaiki.errors import KaikiError
from kaiki.files.tables import FileTable, TypedTable
from kaiki.messages import Message
from kaiki.notes import Note

#: Picks from the names, and from those that may be used but that `y ~ .` leaves out.
Choose = Callable[[list[str], Sequence[str]], list[str]]


class Selection(NamedTuple):
    """The columns to type. An ambiguous one stays text with a warning or, if it is `needed`, is refused."""

    names: Sequence[str]
    needed: Collection[str] = ()
    text: Collection[str] = ()  # these stay text, whatever they look like
    factors: Collection[str] = ()  # these keep their spelling where it says more than their values
    echoed: Sequence[str] = ()  # these are kept as they were written too


def all_names(tables: Sequence[FileTable]) -> list[str]:
    """Every column that holds data, with made-up names for the unnamed and the repeated."""
    headers = [table.header for table in tables]
    return list(dict.fromkeys(name for h in headers for i, name in enumerate(h.names) if i not in h.idle))


def chosen_names(tables: Sequence[FileTable], choose: Choose) -> list[str]:
    """The columns that `choose` wants, and any that the file weights its rows by."""
    headers = [table.header for table in tables]
    listed = {name: i for h in headers for i, name in enumerate(h.written) if name and i not in h.unlisted}
    every = [*all_names(tables), *(name for header in headers for name in header.short)]
    weights = [table.weight for table in tables if isinstance(table, TypedTable) and table.weight]
    try:
        return list(dict.fromkeys([*choose(list(listed), [n for n in every if n not in listed]), *weights]))
    except KaikiError as error:
        # A column is often missing because another sheet, row or encoding was meant.
        # A wrong encoding spoils all but ASCII, so one other character in common shows that it is right.
        typed, read = (set(text) - set(printable) for text in (_name_in(error.message), "".join(every)))
        garbled = typed and read and typed.isdisjoint(read)
        notes = [note.message for note in tables[0].notes if garbled or note.code != "encoding"]
        if not notes:
            raise
        raise KaikiError("{problem}\n{assumption}", problem=error.message, assumption=notes[0]) from error


def _name_in(problem: Message) -> str:
    """The {name} that a refusal, or a message within it, is about."""
    inner = (_name_in(value) for value in problem.values.values() if isinstance(value, Message))
    return str(problem.values.get("name", "")) or "".join(inner)


def check_names(tables: Sequence[FileTable], wanted: Selection) -> None:
    """Refuse a column that some file lacks, and a needed one whose name is repeated."""
    for table in tables:
        if absent := [name for name in wanted.names if name not in table.header.positions]:
            values = {"file": table.location.file, "columns": absent, "names": table.header.names}
            raise KaikiError("{file} has no column {columns}. Its columns are {names}.", **values)
        for message in _repeats(table, wanted.needed):
            raise KaikiError("{problem} Rename one of them.", problem=message)


def naming_notes(table: FileTable, names: Sequence[str]) -> Iterator[Note]:
    """A table's own notes, and notes on those of `names` that are repeated or made up."""
    yield from table.notes
    yield from (Note("repeated_name", message, warning=True) for message in _repeats(table, names))
    if unnamed := [name for name in names if not table.header.written[table.header.positions[name]]]:
        message = Message("Columns without a name are called by their position: {names}.", names=unnamed)
        yield Note("unnamed_column", message)


def _repeats(table: FileTable, names: Collection[str]) -> Iterator[Message]:
    header = table.header
    repeated = {header.written[i] for i, name in enumerate(header.names) if name != header.written[i]}
    for name in filter(repeated.__contains__, names):
        yield Message(
            "Columns {positions} have the same name, {column} ({place}).",
            positions=[position for position, written in enumerate(header.written, 1) if written == name],
            column=name,
            place=table.location.at(header.line) if header.line else table.location.file,
        )
