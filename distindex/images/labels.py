"""The class labels of a source: its folders, or a column of its Parquet files."""

from pathlib import PurePosixPath

from ..errors import DistindexError
from .parquet import ParquetUnit
from .sources import Source

LABEL_COLUMNS = ("label", "labels", "class", "category")


def read_labels(source: Source, column: str | None) -> dict[str, tuple[str, ...]]:
    """By id. A column of lists gives any number of labels; otherwise each image has one."""
    labels = {}
    for unit in source.units:
        if isinstance(unit, ParquetUnit):
            values = unit.values(*([column] if column else LABEL_COLUMNS))
        else:
            values = ["/".join(PurePosixPath(name).parts[1:-1]) for name in unit.ids()]
        for name, value in zip(unit.ids(), values, strict=True):
            if value is None or value == "":
                raise DistindexError(
                    f"{name} has no label. Put images in a folder for each class, or fill the "
                    "label column."
                )
            labels[name] = tuple(map(str, value if isinstance(value, list) else [value]))
    return labels
