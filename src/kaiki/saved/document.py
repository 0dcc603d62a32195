"""The file around a model's record: its format, its version and its checksum."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from kaiki.errors import KaikiError
from kaiki.files.output import atomic_write, output_ending
from kaiki.saved.schema import FORMAT, VERSION, ModelRecord


def write_document(record: ModelRecord, path: str | os.PathLike[str], inputs: Sequence[str]) -> None:
    """Write a line for each key, and replace `path` only when all is written."""
    output_ending(path, (".json",))
    lines = _lines(record)
    head = _lines({"format": FORMAT, "version": VERSION, "checksum": _checksum(lines, VERSION)})
    text = "{\n" + ",\n".join(f'"{key}": {line}' for key, line in (head | lines).items()) + "\n}\n"
    with atomic_write(path, inputs) as file:
        file.write(text.encode("utf-8", "backslashreplace"))


def read_document(path: str | os.PathLike[str]) -> ModelRecord:
    """The record in a file of any version, as the present version has it."""
    parts = _parse(path)
    if (version := parts.pop("version")) > VERSION:
        raise KaikiError(
            "{path} has format version {version}, which is newer than this Kaiki reads ({known}). "
            "Upgrade Kaiki.",
            path=os.fspath(path),
            version=version,
            known=VERSION,
        )
    try:
        if version < 1 or parts.pop("checksum") != _checksum(_lines(parts), version):
            raise damaged(path)
        if version == 1:
            from kaiki.saved.version_1 import upgrade

            return upgrade(parts)
    except (LookupError, TypeError, ValueError):
        raise damaged(path) from None
    return cast(ModelRecord, parts)


def damaged(path: str | os.PathLike[str]) -> KaikiError:
    """The refusal for a file that is no whole model."""
    return KaikiError(
        "{path} is not a saved Kaiki model, or it is damaged or was edited. Save the model again.",
        path=os.fspath(path),
    )


def _parse(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        with Path(path).open("rb") as file:
            start = file.read(4096)  # a data file that is given by mistake may be huge
            parts = json.loads(start + file.read()) if b"{" in start.lstrip()[:8] or start.isspace() else None
    except OSError as error:
        raise KaikiError(
            "Cannot read the model {path}: {reason}.", path=os.fspath(path), reason=error.strerror
        ) from None
    except (ValueError, RecursionError):
        raise damaged(path) from None
    if (
        not isinstance(parts, dict)
        or parts.pop("format", None) != FORMAT
        or type(parts.get("version")) is not int
    ):
        raise damaged(path)
    return parts


def _lines(parts: Mapping[str, object]) -> dict[str, str]:
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, sort_keys=True).encode
    return {key: encode(part) for key, part in parts.items()}


def _checksum(lines: dict[str, str], version: int) -> str:
    """Version 1 left the keys out of it."""
    text = "\n".join(lines[key] if version == 1 else f"{key}={lines[key]}" for key in sorted(lines))
    return hashlib.sha256(text.encode("utf-8", "backslashreplace")).hexdigest()
