"""From a file's bytes to blocks of whole lines in UTF-8."""

import codecs
import math
import re
from collections.abc import Iterator

from kaiki.errors import KaikiError
from kaiki.files import sources
from kaiki.files.sources import InputFile
from kaiki.messages import Message
from kaiki.notes import Note

_ENCODINGS = ["utf_8", "utf_16", "cp932", "cp1252"]
_LONGEST_QUOTED_LINES = 1000
_LONE_CR = re.compile(rb"\r[^\n]")


def find_encoding(sample: bytes, name: str, declared: str | None) -> tuple[str, list[Note]]:
    """The encoding that the user declared, else the one that a sample of the file is in."""
    if declared:
        return codecs.lookup(declared).name, []
    from charset_normalizer import from_bytes

    sample = _whole_characters(sample)
    # Tables look messy to a measure made for prose, so none is ruled out by it. The matches come best
    # first, and UTF-8 is the best whenever it is among them: other text is hardly ever valid UTF-8.
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None:
        raise not_text(name)
    encoding = codecs.lookup(match.encoding).name
    message = Message(
        "{file} was read as {encoding}. If its text looks wrong, set encoding.", file=name, encoding=encoding
    )
    return encoding, [] if encoding == "utf-8" else [Note("encoding", message)]


def not_text(name: str) -> KaikiError:
    """The refusal for bytes that make no text."""
    return KaikiError(
        "{file} is not in a format that Kaiki reads, or is text in an unusual encoding. "
        "Save it as CSV in UTF-8, or set encoding.",
        file=name,
    )


def wrong_encoding(name: str, encoding: str) -> KaikiError:
    values = {"file": name, "encoding": encoding}
    return KaikiError("{file} is not {encoding} text throughout. Set encoding, such as cp932.", **values)


def line_blocks(file: InputFile, encoding: str) -> Iterator[tuple[bytes, bool]]:
    """Blocks that end between records, and whether each is the last."""
    pieces = _in_utf8(file, encoding)
    block = next(pieces, b"").removeprefix(codecs.BOM_UTF8)
    for piece in pieces:
        if len(piece) < sources.BLOCK_BYTES // 4:  # a footer is judged along with the rows above it
            block += piece
            continue
        end = last_record_end(block)
        if not end and len(block) >= sources.BLOCK_BYTES:
            values = {"file": file.name, "limit": sources.BLOCK_BYTES // 10**6}
            raise KaikiError("{file} has a line of over {limit} MB, so it is not a table.", **values)
        if end:
            yield _without_mac_line_ends(block[:end]), False
        block = block[end:] + piece
    yield _without_mac_line_ends(block), True


def _whole_characters(block: bytes) -> bytes:
    """Cut a full block at an even length, after a byte that continues no character."""
    if len(block) < sources.BLOCK_BYTES:
        return block
    ends = range(len(block), max(len(block) - 100_000, 0), -2)
    return block[: next((n for n in ends if block[n - 1] < 0x30 or block[n - 2 : n].isascii()), None)]


def _in_utf8(file: InputFile, encoding: str) -> Iterator[bytes]:
    if encoding == "utf-8":  # the parsers check it
        yield from file.blocks(sources.BLOCK_BYTES // 2, to_line_end=True)  # two are parsed at once
        return
    try:
        yield from (text.encode() for text in codecs.iterdecode(file.blocks(), encoding))
    except UnicodeError as error:
        raise wrong_encoding(file.name, encoding) from error


def decoded(block: bytes, name: str) -> str:
    """A block as text, with plain line ends."""
    try:
        return block.decode().replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        raise wrong_encoding(name, "utf-8") from error


def _without_mac_line_ends(block: bytes) -> bytes:
    """Polars reads CR LF but not CR. One that is far down makes Polars fail, and `decoded` mends it."""
    return re.sub(b"\r\n?", b"\n", block) if _LONE_CR.search(block, 0, 100_000) else block


def last_record_end(block: bytes) -> int:
    """Just past the last line end that is outside quotes."""
    line_end = b"\n" if b"\n" in block else b"\r"
    last = end = block.rfind(line_end, 0, None if line_end == b"\n" else -1) + 1  # LF may yet follow a CR
    quotes = block.count(b'"', 0, end) if b'"' in block else 0
    for _ in range(_LONGEST_QUOTED_LINES):
        if quotes % 2 == 0:
            return end or last
        start = block.rfind(line_end, 0, end - 1) + 1
        quotes, end = quotes - block.count(b'"', start, end), start
    return last  # the odd quote is part of a cell, as in 5" pipe
