from compogen.formats.arrays import read_arrays as read_archive  # noqa: F401
