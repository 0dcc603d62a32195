"""Whether files can be loaded whole."""

import os
import re
from contextlib import suppress
from pathlib import Path

from kaiki.files.formats import format_of, open_table
from kaiki.files.options import ReadOptions
from kaiki.files.sources import GZIP, Source, StrPath, expand, find
from kaiki.files.tables import TypedTable

_ASSUMED_MEMORY = 4 * 2**30  # where the system does not say
_ALWAYS_FREE = 1_000_000  # too little to be worth asking the system about
_LIMITS = (
    ("/proc/meminfo", r"MemAvailable: *([0-9]+)", 1024),
    ("/sys/fs/cgroup/memory.max", r"([0-9]+)", 1),
    ("/sys/fs/cgroup/memory/memory.limit_in_bytes", r"([0-9]+)", 1),
)


def fits_in_memory(path: StrPath) -> bool:
    """Whether the files' columns would take under a third of the available memory, leaving room to fit.

    True for a pipe, whose size is unknown and which is left unread, and for formats that cannot stream.
    """
    name = os.fspath(path)
    if name == "-" or not all(Path(match).is_file() for match in expand(name)):
        return True
    needed = 3 * sum(map(_loaded_bytes, find(name)))
    return needed < _ALWAYS_FREE or needed < available_memory()


def available_memory() -> int:
    """The least of the machine's memory, what is free of it, and the container's limit."""
    limits = []
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for file, pattern, unit in _LIMITS:
        with suppress(OSError):
            limits += [int(number) * unit for number in re.findall(pattern, Path(file).read_text())]
    return min(limits, default=_ASSUMED_MEMORY)


def _loaded_bytes(source: Source) -> int:
    form = format_of(source)
    if not form.streams:
        return 0
    table = open_table(source, ReadOptions()) if form.opener.startswith("columnar.") else None
    if isinstance(table, TypedTable):
        return table.height * sum(8 if dtype.is_numeric() else 24 for dtype in table.schema.dtypes())
    with source.open() as file:
        unpacking = 5 if file.read(2) == GZIP else 1
    return 4 * unpacking * source.stamp[0]  # a cell of text takes 16 bytes, however short
