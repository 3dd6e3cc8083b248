"""The keys that --exclude leaves out of a build."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from ..errors import DistindexError
from ..storage.files import Location, absolute
from .files import without_extension
from .records import Source
from .tables import read_text

log = logging.getLogger(__name__)


class Exclusions:
    """A key is an id, and may leave out the source's name, the extension, or both."""

    def __init__(self, path: Location) -> None:
        lines = read_text(absolute(path)).splitlines()
        self._keys = {line.strip() for line in lines} - {""}
        self._sources_matched: dict[str, set[str]] = defaultdict(set)

    def positions(self, ids: Iterable[str]) -> list[int]:
        """The positions of the ids that are excluded."""
        excluded = []
        for position, name in enumerate(ids):
            source, _, key = name.partition("/")
            matches = self._keys & {
                name,
                key,
                without_extension(name),
                without_extension(key),
            }
            for match in matches:
                self._sources_matched[match].add(source)
            excluded += [position] if matches else []
        return excluded

    def apply(self, source: Source) -> Source:
        units = []
        for unit in source.units:
            excluded = set(self.positions(unit.ids()))
            kept = [position for position in range(len(unit)) if position not in excluded]
            units += [unit.select(kept) if excluded else unit] if kept else []
        if not units:
            raise DistindexError(f"--exclude leaves no image of {source.name}.")
        return replace(source, units=units)

    def check(self) -> None:
        """Call once every source has been seen."""
        for key, sources in self._sources_matched.items():
            if len(sources) > 1:
                raise DistindexError(
                    f"The excluded key {key} names images of {' and '.join(sorted(sources))}. "
                    f"Start keys with their source's name, as {min(sources)}/{key}."
                )
        unmatched = sorted(self._keys - self._sources_matched.keys())
        if unmatched and not self._sources_matched:
            raise DistindexError(
                f"No excluded key names an image, {unmatched[0]} for one. Write them as ids."
            )
        if unmatched:
            log.warning(
                "Excluded keys that name no image: %d, such as %s.", len(unmatched), unmatched[0]
            )
