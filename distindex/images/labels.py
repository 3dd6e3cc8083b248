"""The class labels of a source: its folders, or one of its columns."""

import json
from pathlib import PurePosixPath

from ..errors import DistindexError
from ..storage.files import Location
from .records import Columns
from .sources import open_sources

LABEL_COLUMNS = ("label", "labels", "class", "category", "cls")


def read_labels(
    spec: Location, image_column: str | None, column: str | None
) -> dict[str, tuple[str, ...]]:
    """By id. A column of lists gives any number of labels; otherwise each image has one."""
    names, labels = (column,) if column else LABEL_COLUMNS, {}
    [source] = open_sources([spec], Columns(image_column, keep=names))
    found = next((name for name in names if name in source.columns), None)
    if source.columns and not found:
        raise DistindexError(
            f"{spec} has no column {names[0]}. It has: {', '.join(sorted(source.columns))}."
        )
    for row in (row for unit in source.units for row in unit.rows().to_pylist()):
        folder = "/".join(PurePosixPath(row["id"]).parts[1:-1])
        value = json.loads(row["kept"] or "{}").get(found) if found else folder
        if value is None or value == "":
            raise DistindexError(
                f"{row['id']} has no label. Put images in a folder for each class, or fill the "
                "label column."
            )
        labels[row["id"]] = tuple(map(str, value if isinstance(value, list) else [value]))
    return labels
