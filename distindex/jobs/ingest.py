"""Packs any sources of images into Parquet files of a size that builds read fast."""

import os
from collections.abc import Iterator, Sequence

from ..cluster.crew import Crew
from ..config import Frozen
from ..config_files import DEFAULT_PRESET, Overrides, load_config
from ..errors import DistindexError
from ..images.packing import encoded_bytes, pack_images
from ..images.records import Columns, Source, SourceUnit
from ..images.sources import Sources, listed, open_sources, require_columns, units_of
from ..keys import key_of
from ..progress import progress
from ..storage.files import Location, absolute, is_remote
from ..storage.kept import kept_schema
from ..storage.parts import Parts
from ..storage.store import Store, open_store
from ..training.sampling import sample_units
from .plan import entry_of, require_distinct_names

PART_BYTES = 256 << 20
MOST_PART_IMAGES = 65_536
SAMPLED_IMAGES = 32


class Written(Frozen):
    images: int
    files: int
    unreadable: int = 0  # in the files that this run wrote; their cells are null


def ingest(
    sources: Sources,
    out: Location,
    *,
    id_column: str | None = None,
    keep_columns: str | Sequence[str] = (),
    overwrite: bool = False,
    set: Overrides | None = None,
    workers: int | None = None,
    address: str | None = None,
) -> Written:
    """Write the columns `id`, `image` and those kept. With one source, `id` leaves out its name."""
    config, store, kept = load_config(DEFAULT_PRESET, set), open_store(out), listed(keep_columns)
    if around := [one for one in listed(sources) if _is_within(store.uri, _place_of(one))]:
        raise DistindexError(
            f"{out} would become part of {around[0]}. Give --out a folder outside it."
        )
    with Crew(config.resources, workers, address) as crew:
        opened = open_sources(
            listed(sources), Columns(config.images.column, id_column, tuple(kept)), crew.spread
        )
        _check(opened, store)
        require_columns(opened, kept)
        units = units_of(opened)
        runs = [run for source in opened for run in _parts_of(source)]
        parts = Parts(store, "ingest", key_of([unit.key for unit in units]), len(runs), overwrite)
        schema = kept_schema((unit.rows()["kept"] for unit in units), kept)
        prefix = f"{opened[0].name}/" if len(opened) == 1 else ""
        calls = [(location, runs[number], prefix, schema) for number, location in parts.missing()]
        unreadable = 0
        with progress(
            "Packing images", sum(len(unit) for call in calls for unit in call[1])
        ) as advance:
            for call, count in zip(calls, crew.spread(pack_images, calls, store), strict=True):
                unreadable += count
                advance(sum(map(len, call[1])))
        parts.finish()
    return Written(images=sum(map(len, units)), files=len(runs), unreadable=unreadable)


def _check(sources: Sequence[Source], store: Store) -> None:
    out = store.uri
    if not sources:
        raise DistindexError("Give at least one source of images.")
    require_distinct_names([entry_of(source, distractor=False) for source in sources])
    for source in sources:
        if source.width:
            raise DistindexError(f"{source.name} holds vectors, and ingest packs images.")
        places = (
            place for unit in source.units for place in unit.rows()["location"].unique().to_pylist()
        )
        if any(_is_within(place, out) for place in (places if any(store.list("")) else ())):
            raise DistindexError(
                f"{source.name} includes the files in {out}. Give --out a folder outside it."
            )


def _place_of(source: Location) -> str:
    name, equals, rest = os.fspath(source).partition("=")
    return absolute(rest if equals and "/" not in name else source)


def _is_within(location: str, folder: str) -> bool:
    """Links count, since --overwrite would delete what they lead to."""
    inner, outer = (one if is_remote(one) else os.path.realpath(one) for one in (location, folder))
    return f"{inner}/".startswith(f"{outer}/")


def _parts_of(source: Source) -> Iterator[list[SourceUnit]]:
    sample = [
        record
        for unit in sample_units(source.units, SAMPLED_IMAGES, seed=0)
        for record in unit.read()
    ]
    usual_bytes = sum(len(encoded_bytes(record) or b"") for record in sample) / len(sample)
    wanted = min(PART_BYTES / max(usual_bytes, 1), MOST_PART_IMAGES)
    count = max(round(wanted * len(source.units) / source.images), 1)
    return (source.units[start : start + count] for start in range(0, len(source.units), count))
