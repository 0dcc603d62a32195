"""Results as strict JSON: NaN is null, and the infinities are "inf" and "-inf"."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from kaiki.cli.console import Console
from kaiki.messages import Message
from kaiki.notes import Note


def show_json(result: Mapping[str, Any], console: Console) -> None:
    """Print JSON that is valid UTF-8 whatever the console's encoding, and cannot steer a terminal."""
    in_utf8 = (console.out.encoding or "").lower().replace("-", "") == "utf8"
    text = json.dumps(_strict(result, console.file_lang), ensure_ascii=not in_utf8, allow_nan=False, indent=2)
    console.show(re.sub(r"[^\n -~]", lambda c: c[0] if c[0].isprintable() else json.dumps(c[0])[1:-1], text))


def rows_of(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A table as a record for each row."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def notes_of(notes: Iterable[Note]) -> list[dict[str, Any]]:
    """Notes as records."""
    return [{"code": note.code, "text": note.message, "warning": note.warning} for note in notes]


def _strict(value: Any, lang: str) -> Any:
    if isinstance(value, Message):
        return value.render(lang)
    if isinstance(value, Mapping):
        return {key: _strict(item, lang) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item, lang) for item in value]
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        return _strict(value.tolist(), lang)
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if isinstance(value, str | int | float | None) else str(value)
