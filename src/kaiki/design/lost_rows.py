"""What the rows that were left out would have held, so that a refusal blames the column that took them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kaiki.data.source import Source
from kaiki.data.table import Table, gaps
from kaiki.design.complete_cases import CompleteCases, Dropped, lost
from kaiki.design.levels import Frequencies, Levels
from kaiki.errors import KaikiError
from kaiki.formula.evaluate import Learned, blaming, evaluate
from kaiki.formula.syntax import Name, Node, label, plain_column
from kaiki.formula.values import as_factor
from kaiki.messages import Message

_BLOCK_ROWS = 1 << 16


@dataclass(frozen=True)
class AllRows:
    """The chosen rows before any is left out. Each question costs a pass, and a usual fit asks none."""

    source: Source
    cases: CompleteCases
    learned: Learned

    def seen(self, node: Node) -> Frequencies:
        """How often an expression has each value."""
        seen = self.source.sum(partial(_seen, node, self.cases, self.learned), _BLOCK_ROWS)
        if seen is None:
            raise KaikiError("The data has no rows.")
        return seen

    def one_level(self, node: Node, level: str) -> KaikiError | None:
        """The refusal of a factor that has just this level in the rows used, if it has others or blanks."""
        found = self.source.sum(partial(_other_levels, node, level, self.cases, self.learned), _BLOCK_ROWS)
        blanks, dropped = found or (0, {})
        if dropped:
            return KaikiError(
                '{name} is "{level}" in every row that can be used. Its other values are in rows that '
                "were left out: {reasons}. Mend or leave out what removes those rows.",
                name=label(node),
                level=level,
                reasons=drop_reasons(dropped),
            )
        if blanks and (column := plain_column(node)) is not None and ("missing", column) in self._dropped():
            return KaikiError(
                '{name} is either "{level}" or empty, and rows with an empty cell are left out. '
                "If empty means no, write I(!is.na({column})).",
                name=label(node),
                level=level,
                column=Name(column).text,
            )
        return None

    def mentioning(self, error: KaikiError) -> KaikiError:
        """A refusal with the rows that were left out, whose lack may be its cause."""
        if not (dropped := self._dropped()):
            return error
        return KaikiError(
            "{problem} Some rows were left out before: {reasons}.",
            problem=error.message,
            reasons=drop_reasons(dropped),
        )

    def _dropped(self) -> Dropped:
        return self.source.sum(partial(_dropped, self.cases, self.learned), _BLOCK_ROWS) or {}


def drop_reasons(dropped: Dropped) -> list[Message]:
    """Why rows were left out, by column."""
    words = {
        "missing": lambda name, count: Message("{name} is missing in {count}", name=name, count=count),
        "zero": lambda name, count: Message("{name} is zero in {count}", name=name, count=count),
        "outside": lambda name, count: Message("{name} has no level for {count}", name=name, count=count),
        "where": lambda name, count: Message("where= is {value} in {count}", value=name, count=count),
    }
    return [words[reason](name, count) for (reason, name), count in sorted(dropped.items())]


def _seen(node: Node, cases: CompleteCases, learned: Learned, table: Table) -> Frequencies | None:
    if not len(table := cases.chosen(table)[0]):
        return None
    with blaming(node):
        return Frequencies.of(as_factor(evaluate(node, table.columns, learned)), None)


def _dropped(cases: CompleteCases, learned: Learned, table: Table) -> Dropped:
    return lost(cases.apply(table, learned)[1])


def _other_levels(
    node: Node, level: str, cases: CompleteCases, learned: Learned, table: Table
) -> tuple[int, Dropped] | None:
    """The number of rows with no value, and why those with another value were dropped."""
    if not len(table := cases.chosen(table)[0]):
        return None
    factor = as_factor(evaluate(node, table.columns, learned))
    other = np.array([*(name != level for name in Levels(factor.labels).names), False])[factor.codes]
    others = table.take(np.flatnonzero(other))
    return int(gaps(factor).sum()), _dropped(replace(cases, where=None), learned, others)
