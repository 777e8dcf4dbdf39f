"""Tables: CSV, TSV, Parquet and Excel, as people and programs save them. Importing this imports pandas."""

from compogen.formats.tables.read import iter_numbers, pad_rows, read_table

__all__ = ["iter_numbers", "pad_rows", "read_table"]
