from compogen.formats.tables import read_table  # noqa: F401
