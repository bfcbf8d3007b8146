"""Small tables for people to read, without a data frame library."""

from typing import Any

import numpy as np


def format_value(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if 1e4 <= abs(float(value)) < 1e12 else f"{value:.4g}"
    return "missing" if value is None else str(value)


def format_table(columns: dict[Any, Any]) -> str:
    cells = [[str(name), *map(format_value, values)] for name, values in columns.items()]
    widths = [max(map(len, column)) for column in cells]
    rows = zip(*cells, strict=True)
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)


class Table(dict):
    """Arrays by column name, which print as a table. `pandas.DataFrame` takes it as it is."""

    __module__ = "kmeans_fast"  # pickles must not depend on a private path

    def __repr__(self) -> str:
        return format_table(self)
