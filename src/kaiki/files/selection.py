"""Which columns to read from a set of tables."""

from collections.abc import Callable, Iterator, Sequence

from kaiki.errors import KaikiError
from kaiki.files.tables import Table, TextTable
from kaiki.messages import Message
from kaiki.notes import Note

Choose = Callable[[list[str]], list[str]]


def offered_names(tables: Sequence[Table]) -> list[str]:
    """Each name in the headers, once. Unnamed columns are not among them, so that `y ~ .` skips row names."""
    names = (table.header.written if isinstance(table, TextTable) else table.names for table in tables)
    return list(dict.fromkeys(name for written in names for name in written if name))


def all_names(tables: Sequence[Table]) -> list[str]:
    """Every column that holds data, with made-up names for the unnamed and the repeated."""
    return list(
        dict.fromkeys(
            name
            for table in tables
            for name in table.names
            if not (isinstance(table, TextTable) and name in table.header.idle)
        )
    )


def chosen_names(tables: Sequence[Table], choose: Choose) -> list[str]:
    """The columns that `choose` wants. It is offered made-up names only if it cannot do without."""
    offered, every = offered_names(tables), all_names(tables)
    try:
        try:
            return choose(offered)
        except KaikiError:
            if offered == every:
                raise
            return choose(every)
    except KaikiError as error:
        # A column is often missing because another sheet, row or encoding was meant.
        garbled = _may_be_garbled(_missing_name(error.message), every)
        assumed = tables[0].notes if isinstance(tables[0], TextTable) else ()
        notes = [note.message for note in assumed if garbled or note.code != "encoding"]
        if not notes:
            raise
        raise KaikiError("{problem}\n{assumption}", problem=error.message, assumption=notes[0]) from error


def _missing_name(problem: Message) -> str:
    """The {name} that a refusal, or a message within it, is about."""
    inner = (_missing_name(value) for value in problem.values.values() if isinstance(value, Message))
    return str(problem.values.get("name", "")) or "".join(inner)


def _may_be_garbled(wanted: str, names: Sequence[str]) -> bool:
    """A wrong encoding spoils all but ASCII, so one other character in common shows that it is right."""
    typed, read = ({c for c in text if not c.isascii()} for text in (wanted, "".join(names)))
    return bool(typed and read) and typed.isdisjoint(read)


def check_names(tables: Sequence[Table], names: Sequence[str], strict: bool) -> None:
    """Refuse a column that some file lacks and, if `strict`, one whose name is repeated."""
    for table in tables:
        present = set(table.names)
        if absent := [name for name in names if name not in present]:
            raise KaikiError(
                "{file} has no column {columns}. Its columns are {names}.",
                file=table.origin.file,
                columns=absent,
                names=table.names,
            )
        if strict and isinstance(table, TextTable):
            for message in _repeats(table, names):
                raise KaikiError("{problem} Rename one of them.", problem=message)


def naming_notes(table: TextTable, names: Sequence[str]) -> Iterator[Note]:
    """Notes on those of `names` that are repeated or made up."""
    yield from (Note("repeated_name", message, warning=True) for message in _repeats(table, names))
    if unnamed := [name for name in names if name in table.header.unnamed]:
        message = Message("Columns without a name are called by their position: {names}.", names=unnamed)
        yield Note("unnamed_column", message)


def _repeats(table: TextTable, names: Sequence[str]) -> Iterator[Message]:
    header = table.header
    repeated = {
        written for written, name in zip(header.written, header.names, strict=True) if written != name
    }
    for name in filter(repeated.__contains__, names):
        yield Message(
            "Columns {positions} have the same name, {column} ({place}).",
            positions=[position for position, written in enumerate(header.written, 1) if written == name],
            column=name,
            place=table.origin.at(header.line),
        )


def echoed_names(tables: Sequence[Table]) -> dict[str, str]:
    """The columns that every file has, each with its heading as written, which may be empty or repeated."""
    first, shared = tables[0], set.intersection(*(set(table.names) for table in tables))
    headings = first.header.written if isinstance(first, TextTable) else first.names
    return {name: heading for name, heading in zip(first.names, headings, strict=True) if name in shared}
