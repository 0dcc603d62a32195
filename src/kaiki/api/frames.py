"""Tables of results as the user's kind of frame."""

import sys
from importlib.util import find_spec
from typing import Any

from kaiki.data.forking import refuse_polars_after_fork
from kaiki.estimation.records import Columns

#: The files that have been fitted or described. A frame cannot say which it came from, so a table of one
#: may replace none of them.
DATA_FILES: set[str] = set()


def as_frame(columns: Columns, pandas: bool, index: Any = None) -> Any:
    """A pandas frame, with `index` if given, where pandas went in; else a Polars frame."""
    if pandas and ("pandas" in sys.modules or find_spec("pandas")):
        import pandas as pd

        return pd.DataFrame(columns, index=index, copy=False)
    refuse_polars_after_fork()
    import polars as pl

    return pl.DataFrame(columns, strict=False)
