"""Host data, and tables as text."""

from collections.abc import Iterable
from itertools import zip_longest

from abele.utils import downcast_np_dtypes, to_numpy
from popxl.dtypes import np_dtype_float8_143, np_dtype_float8_152

__all__ = [
    "downcast_np_dtypes",
    "np_dtype_float8_143",
    "np_dtype_float8_152",
    "table_to_string",
    "to_numpy",
]


def table_to_string(
    rows: Iterable[Iterable[object]], delimiter: str = " | ", header: bool = True
) -> str:
    """Lay `rows` out in columns. With `header`, a rule follows the first."""
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip_longest(*cells, fillvalue="")]
    lines = [delimiter.join(map(str.ljust, row, widths)) for row in cells]
    if header and lines:
        lines.insert(1, "-" * max(map(len, lines)))
    return "\n".join(lines)
