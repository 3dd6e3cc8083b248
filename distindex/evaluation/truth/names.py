"""Matches the names that people write to ids: exactly if it can, and else ever more loosely."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa

from ...images.files import is_image, without_extension

Form = Callable[[str], str]


def candidates(names: Iterable[str], rows: pa.Table) -> dict[str, list[int]]:
    """For each name, the positions of the rows that fit it best."""
    found: dict[str, list[int]] = {name: [] for name in names}
    ids, locations = rows["id"].to_pylist(), rows["location"]
    for form in (str, _folded, _bare):
        for aliases in _aliases(ids, locations):
            wanted = defaultdict(list)
            for name in (name for name, positions in found.items() if not positions):
                wanted[form(name)].append(name)
            if not wanted:
                return found
            for position, alias in enumerate(aliases):
                for name in wanted.get(form(alias), ()):
                    found[name].append(position)
    # An id may lack the name's extension, but may not have another.
    shorter = {
        name: without_extension(name) for name in found if not found[name] and is_image(name)
    }
    again = candidates(shorter.values(), rows) if shorter else {}
    for name, stem in shorter.items():
        found[name] = [position for position in again[stem] if not is_image(ids[position])]
    return _with_longer_paths(found, ids)


def _aliases(ids: Sequence[str], locations: pa.ChunkedArray) -> Iterator[Iterable[str]]:
    """Each way to name all the rows, from the surest on."""
    parts: list[Form] = [
        str,
        lambda name: name.partition("/")[2],
        lambda name: name.rpartition("/")[2],
    ]
    for part in parts:
        yield map(part, ids)
        yield map(without_extension, map(part, ids))
    yield (location or "" for chunk in locations.chunks for location in chunk.to_pylist())


def _folded(name: str) -> str:
    """Letter case, the encoding of accents, and Windows' slashes make no difference."""
    return unicodedata.normalize("NFC", name).casefold().replace("\\", "/").removeprefix("./")


def _bare(name: str) -> str:
    """Nor does what a spreadsheet makes of a number."""
    return re.sub(r"^0*(\d+?)([.,]0)?$", r"\1", _folded(name))


def _with_longer_paths(found: dict[str, list[int]], ids: Sequence[str]) -> dict[str, list[int]]:
    """A path from another machine may end in a whole id."""
    wanted = defaultdict(list)
    for name in (name for name, positions in found.items() if not positions):
        parts = _folded(name).split("/")
        for start in range(1, len(parts) - 1):
            wanted["/".join(parts[start:])].append(name)
    for position, image in enumerate(ids if wanted else ()):
        for name in wanted.get(_folded(image), ()):
            found[name].append(position)
    return found
