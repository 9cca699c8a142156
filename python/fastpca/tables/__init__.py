"""Tables in files: reading them as people save them, and writing them for a spreadsheet."""

from fastpca.tables.read import read_table

__all__ = ["read_table"]
