"""Frames that wait on disk, in a file without a name, which the system removes however the program ends."""

import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

import polars as pl

from kaiki.errors import KaikiError
from kaiki.files.sources import gist


class Spool:
    """A list of frames that can be appended to, and read by several passes at once."""

    def __init__(self) -> None:
        with _refusing_full_disk():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the spool)
        weakref.finalize(self, self._file.close)
        self._lock = Lock()
        self._extents: list[tuple[int, int, int]] = []  # offset, bytes and rows of each frame

    def append(self, frame: pl.DataFrame) -> None:
        data = frame.write_ipc_stream(None).getbuffer() if frame.width else b""
        with self._lock, _refusing_full_disk():
            self._extents.append((self._file.seek(0, 2), len(data), frame.height))
            self._file.write(data)
            self._file.flush()

    def clear(self) -> None:
        self._extents.clear()
        self._file.truncate(0)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for offset, size, height in self._extents:
            with self._lock:
                self._file.seek(offset)
                data = self._file.read(size)
            yield pl.read_ipc_stream(data) if size else pl.DataFrame(height=height)


@contextmanager
def _refusing_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise KaikiError(
            "Cannot keep the parsed rows in a temporary file: {reason}. Set TMPDIR to a folder with room.",
            reason=gist(error),
        ) from error
