"""Polars' threads do not survive a fork, and work that waits for them hangs."""

import os
import sys

from kaiki.errors import KaikiError


def _is_forked_worker() -> bool:
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing is None or multiprocessing.parent_process() is None:
        return False
    return bool(multiprocessing.get_start_method(allow_none=True) == "fork")


_polars_inherited = "polars" in sys.modules and _is_forked_worker()


def _note_fork() -> None:
    global _polars_inherited
    _polars_inherited = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def refuse_polars_after_fork() -> None:
    """Stop before any work in Polars that could hang."""
    if _polars_inherited:
        raise KaikiError(
            "This process was forked from one that had loaded Polars, which would hang here. "
            'Start workers with spawn: multiprocessing.get_context("spawn").'
        )
