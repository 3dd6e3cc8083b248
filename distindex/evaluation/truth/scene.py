"""The images that ground truth can name, and what goes wrong in naming them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import DistindexError
from ...storage.manifest import Manifest
from ...storage.segments import RECORD_COLUMNS, live_records, skipped_rows
from ...storage.store import Store
from ...storage.vectors import as_rows
from .names import candidates


@dataclass(frozen=True)
class Images:
    rows: pa.Table  # RECORD_COLUMNS
    addresses: np.ndarray  # negative for those that could not be read

    @cached_property
    def ids(self) -> list[str]:
        return self.rows["id"].to_pylist()


@dataclass
class Scene:
    collection: Images  # the index without its distractors
    outside: Images | None = None  # the queries, where they come from a source of their own
    problems: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    _missing: dict[str, int] = field(default_factory=dict)

    @property
    def askers(self) -> Images:
        return self.outside or self.collection

    def note(self, kind: str, name: str) -> None:
        self.problems[kind][name] = None

    def missing(self, name: str) -> int:
        """An address for a name that stands for no one image."""
        return self._missing.setdefault(name, -2 - len(self.collection.rows) - len(self._missing))

    def locate(self, names: Iterable[str], images: Images) -> dict[str, int | None]:
        """The position of each name, or None, with a note, if it is absent or ambiguous."""
        return {
            name: self.settle(name, found, images)
            for name, found in candidates(names, images.rows).items()
        }

    def settle(self, name: str, found: list[int], images: Images) -> int | None:
        if len(found) > 1:
            self.note("ambiguous", f"{name} ({images.ids[found[0]]} or {images.ids[found[1]]})")
        elif not found:
            self.note("absent", name)
        elif images.addresses[found[0]] < 0:
            self.note("skipped", images.ids[found[0]])
        return found[0] if len(found) == 1 else None

    def addresses(self, names: Iterable[str]) -> dict[str, int]:
        return {
            name: self.address(name, position)
            for name, position in self.locate(names, self.collection).items()
        }

    def address(self, name: str, position: int | None) -> int:
        return self.missing(name) if position is None else int(self.collection.addresses[position])

    def own(self, asker: int | None) -> list[int]:
        """The addresses at which a query is itself in the index."""
        if asker is None or self.outside:
            return self._twins.get(asker, [])
        return [int(self.collection.addresses[asker])]

    @cached_property
    def _twins(self) -> dict[int | None, list[int]]:
        """A query from outside is an indexed image if it has its bytes, and its name or place."""
        if not self.outside:
            return {}
        alike = pc.is_in(self.collection.rows["sha256"], self.outside.rows["sha256"].drop_null())
        indexed = defaultdict(list)
        for row, address in zip(
            self.collection.rows.filter(alike).to_pylist(),
            self.collection.addresses[alike.to_numpy()].tolist(),
            strict=True,
        ):
            indexed[row["sha256"]].append((row, address))
        return {
            position: [
                address
                for row, address in indexed.get(query["sha256"], ())
                if PurePosixPath(row["id"]).stem == PurePosixPath(query["id"]).stem
                or (row["location"], row["row"]) == (query["location"], query["row"])
            ]
            for position, query in enumerate(self.outside.rows.to_pylist())
        }


def read_collection(store: Store, manifest: Manifest) -> Images:
    numbers = [
        number
        for number, one in enumerate(manifest.segments)
        if one.source not in manifest.distractors
    ]
    live = live_records(store, manifest, numbers, RECORD_COLUMNS)
    if not len(live):
        raise DistindexError(
            "The index holds no images but distractors, so there is nothing to evaluate."
        )
    skipped = as_rows(
        skipped_rows(store, (manifest.segments[number] for number in numbers)), RECORD_COLUMNS
    )
    skipped = (
        skipped.filter(pc.invert(pc.is_in(skipped["id"], live["id"]))) if len(skipped) else skipped
    )
    addresses = np.append(live["address"].to_numpy(), -2 - np.arange(len(skipped)))
    return Images(pa.concat_tables([live.select(RECORD_COLUMNS), skipped]), addresses)


def outside_images(rows: pa.Table) -> Images:
    return Images(rows, np.where(rows["reason"].is_null().to_numpy(), np.arange(len(rows)), -2))
