"""Read images that have objects from the disk: in CLEVR's layout, or as a folder with a table called `objects`."""

import contextlib
from pathlib import Path

import pandas as pd

from compogen.data.catalogue import name_for
from compogen.data.dataset import FactorDataset
from compogen.data.file_names import FILE_COLUMNS, file_column
from compogen.data.readers.columns import dataset_from_frame
from compogen.data.readers.folder import find_table, list_images, load_folder
from compogen.data.readers.objects import counts_of, numbered_items, read_scenes, with_objects
from compogen.errors import InputError
from compogen.formats.arrays import is_array_file, read_arrays
from compogen.formats.files import TABLE_SUFFIXES
from compogen.formats.tables import read_table
from compogen.spec.data import Roles


def load_scenes(path: Path, roles: Roles) -> FactorDataset | None:
    """A JSON file of scenes, or a folder that has some, as CLEVR's does in `scenes`. None if the path is neither."""
    if path.is_dir():
        files, root = sorted([*path.glob("scenes/*.json"), *path.glob("*scenes*.json")]), path
    else:
        files, root = [path] * (path.suffix.lower() == ".json"), path.parent
        root = root.absolute().parent if root.absolute().name == "scenes" else root
    if (found := read_scenes(files)) is None:
        return None
    table, objects = found
    own = roles.without(objects.columns)
    folder = root / "images" if (root / "images").is_dir() else path if path.is_dir() else None
    if folder is None or "file" not in table:
        data = dataset_from_frame(name_for(path), table, str(path), own)
    else:
        # CLEVR's test images have no scenes, and one file of scenes covers one subfolder.
        wanted = {Path(name).name for name in table["file"]}
        images = {name: stamp for name, stamp in list_images(folder).items() if Path(name).name in wanted}
        data = load_folder(folder.absolute(), images, table, files[0], own, name_for(path))
    return with_objects(data, objects, None, str(path), roles)


def load_folder_with_objects(folder: Path, table: Path | None, roles: Roles) -> FactorDataset | None:
    """The items are the rows of its table of factors, or without one, its images in the order of their names."""
    tables = (path for path in folder.glob("objects.*") if path.suffix.lower() in TABLE_SUFFIXES)
    if (objects_file := min(tables, default=None)) is None:
        return None
    images, objects = list_images(folder), read_table(objects_file, text=FILE_COLUMNS)
    objects, own = objects.rename(columns={file_column(objects): "file"}), roles.without(objects.columns)
    with contextlib.suppress(InputError):
        table = table or find_table(folder)
    if table is None:
        objects = numbered_items(objects, len(images), list(images), str(objects_file))
        frame = counts_of(objects, len(images)).assign(file=pd.Series(list(images)))
        data = load_folder(folder.absolute(), images, frame, objects_file, own)
    else:
        data = load_folder(folder.absolute(), images, read_table(table, text=FILE_COLUMNS), table, own)
        objects = numbered_items(objects, len(data), list(data.item_names or ()), str(objects_file))
    masks_file = min(filter(is_array_file, folder.glob("masks.*")), default=None)
    masks = next(iter(read_arrays(masks_file).values())).read() if masks_file else None
    return with_objects(data, objects, masks, str(objects_file), roles)
