"""The ground truth of Oxford5k and Paris6k: a folder of four text files for each query."""

from collections.abc import Sequence

import numpy as np

from ...errors import DistindexError
from ...images.records import Box
from ...images.tables import read_text
from ...storage.files import files_at
from .judgement import Judgement, Truth
from .scene import Scene

QUERY_SUFFIX = "_query.txt"


def oxford(scene: Scene, folder: str) -> Truth:
    """Queries are cut to their boxes. Good and ok images are positives; junk is ignored."""
    names = sorted(entry.name for entry in files_at(folder).entries(folder))
    queries = {
        name.removesuffix(QUERY_SUFFIX): _read_query(f"{folder}/{name}")
        for name in names
        if name.endswith(QUERY_SUFFIX) and not name.startswith(".")
    }
    if not queries:
        raise DistindexError(
            f"{folder} has no *{QUERY_SUFFIX} files, so it is not Oxford's gt_files. For images "
            "that are sorted into folders, write --truth folders."
        )
    lists = {
        (query, grade): read_text(f"{folder}/{query}_{grade}.txt").split()
        for query in queries
        for grade in ("good", "ok", "junk")
    }
    addresses = scene.addresses(name for names in lists.values() for name in names)
    askers = scene.locate((image for image, _ in queries.values()), scene.askers)

    def graded(query: str, grades: Sequence[str]) -> np.ndarray:
        return np.unique(
            [addresses[name] for grade in grades for name in lists[query, grade]]
        ).astype(int)

    return Truth(
        [
            Judgement(
                query, askers[image], graded(query, ["good", "ok"]), graded(query, ["junk"]), box
            )
            for query, (image, box) in queries.items()
        ]
    )


def _read_query(location: str) -> tuple[str, Box]:
    try:
        image, *edges = read_text(location).split()
        left, top, right, bottom = map(float, edges)
    except ValueError:
        raise DistindexError(f"{location} must hold an image's name and four numbers.") from None
    return image.removeprefix("oxc1_"), (left, top, right, bottom)
