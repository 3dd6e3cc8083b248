"""Revisited Oxford and Paris (Radenović et al., 2018), from their gnd_*.pkl files."""

import io
import pickle
from collections.abc import Sequence
from typing import NoReturn, Self

import numpy as np
from pydantic import BaseModel, NonNegativeInt, model_validator

from ...errors import DistindexError
from ...images.records import Box
from ...storage.files import files_at
from .judgement import Judgement, Truth
from .names import candidates
from .scene import Scene

# The grades that are positive, and those that are ignored.
PROTOCOLS = {
    "easy": (["easy"], ["hard", "junk"]),
    "medium": (["easy", "hard"], ["junk"]),
    "hard": (["hard"], ["easy", "junk"]),
}
MOST_UNLISTED = 50_000


class _Query(BaseModel):
    bbx: Box
    easy: list[NonNegativeInt]
    hard: list[NonNegativeInt]
    junk: list[NonNegativeInt]


class _File(BaseModel):
    imlist: list[str]
    qimlist: list[str]
    gnd: list[_Query]

    @model_validator(mode="after")
    def _check_lists(self) -> Self:
        numbers = [number for query in self.gnd for number in query.easy + query.hard + query.junk]
        if len(self.gnd) != len(self.qimlist) or max(numbers, default=0) >= len(self.imlist):
            raise ValueError("its lists do not fit each other")
        return self


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it holds {module}.{name}; only lists and dicts are read")


def revisited(scene: Scene, location: str) -> Truth:
    """Collection images outside `imlist`, such as the queries' own, leave every ranking."""
    try:
        file = _File.model_validate(
            _PlainUnpickler(io.BytesIO(files_at(location).read(location))).load()
        )
    except Exception as error:  # a damaged pickle raises all kinds
        cause = " ".join(str(error).split())[:200]
        raise DistindexError(f"{location} is not a revisited gnd_*.pkl file: {cause}.") from error
    collection, found = scene.collection, candidates(file.imlist, scene.collection.rows)
    addresses = np.array(
        [scene.address(name, scene.settle(name, found[name], collection)) for name in file.imlist]
    )
    unlisted = np.setdiff1d(
        np.arange(len(collection.ids)), [one for some in found.values() for one in some]
    )
    if len(unlisted) > MOST_UNLISTED:
        raise DistindexError(
            f"{len(unlisted):,} indexed images are not in {location}, such as "
            f"{collection.ids[unlisted[0]]}. Index them with --distractors."
        )
    askers = scene.locate(file.qimlist, scene.askers)
    query_images = {
        one for some in candidates(file.qimlist, collection.rows).values() for one in some
    }
    for position in unlisted:
        if position not in query_images:
            scene.note("unlisted", collection.ids[position])

    def graded(query: _Query, grades: Sequence[str]) -> np.ndarray:
        return np.unique(
            addresses[[number for grade in grades for number in getattr(query, grade)]]
        )

    protocols = {
        protocol: [
            Judgement(
                name,
                askers[name],
                graded(query, good),
                np.union1d(graded(query, bad), collection.addresses[unlisted]),
                query.bbx,
            )
            for name, query in zip(file.qimlist, file.gnd, strict=True)
        ]
        for protocol, (good, bad) in PROTOCOLS.items()
    }
    return Truth(protocols["medium"], protocols, caps_precision=True)
