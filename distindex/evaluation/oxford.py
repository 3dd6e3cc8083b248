"""The ground truth of Oxford5k and Paris6k: a folder of four text files for each query."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

import pyarrow as pa

from ..config import ImageSettings
from ..errors import DistindexError
from ..images.queries import CroppedUnit
from ..images.records import Box
from ..images.stored import StoredUnit
from .truth import Judgement

QUERY_SUFFIX = "_query.txt"


def plan_oxford(
    folder: Path, rows: pa.Table, settings: ImageSettings
) -> tuple[list[CroppedUnit], list[Judgement]]:
    """Queries are cut from indexed images. Good and ok images are positives; junk is ignored."""
    ids, positions = rows["id"].to_pylist(), defaultdict(list)
    for position, name in enumerate(ids):
        positions[PurePosixPath(name).stem].append(position)

    def find(name: str) -> int | None:
        if name not in positions:
            return None
        first, *others = positions[name]
        if others:
            raise DistindexError(
                f"The ground truth's {name} could be {ids[first]} or {ids[others[0]]}. Index only "
                "one of them."
            )
        return first

    def listed(query: str, *grades: str) -> tuple[str, ...]:
        names = dict.fromkeys(
            name for grade in grades for name in _words(folder / f"{query}_{grade}.txt")
        )
        return tuple(name if (position := find(name)) is None else ids[position] for name in names)

    units, judgements = [], []
    for path in sorted(folder.glob(f"[!.]*{QUERY_SUFFIX}")):
        query, (image, box) = path.name.removesuffix(QUERY_SUFFIX), _read_query(path)
        judgements.append(Judgement(query, listed(query, "good", "ok"), listed(query, "junk")))
        if (source := find(image)) is not None:
            [row] = rows.slice(source, 1).to_pylist()
            units.append(CroppedUnit(StoredUnit([row | {"id": query}], settings), box))
    if not units:
        raise DistindexError(
            f"{folder} has no *{QUERY_SUFFIX} file that names an indexed image. Give the gt_files "
            "folder of the indexed data set."
        )
    return units, judgements


def _read_query(path: Path) -> tuple[str, Box]:
    try:
        image, *edges = _words(path)
        left, top, right, bottom = map(float, edges)
    except ValueError:
        raise DistindexError(f"{path} must hold an image's name and four numbers.") from None
    return image.removeprefix("oxc1_"), (left, top, right, bottom)


def _words(path: Path) -> list[str]:
    return path.read_text("utf-8-sig", "replace").split()
