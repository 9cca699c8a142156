"""What the reader refuses to attempt. docs/files.md states the same figures."""

MAX_COLUMNS = 500_000
MAX_LINE_CHARACTERS = 16_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000
MAX_SHEET_CELLS = 50_000_000


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(f"it has {columns:,} columns, and the limit is {MAX_COLUMNS:,}")
