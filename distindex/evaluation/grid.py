"""The grid of channel subsets by dimensions: Tables 1 and 2 of Mardones et al. (2015)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

from ..config import Config
from ..errors import DistindexError
from ..search.scoring import Queries, Rotation
from ..storage.vectors import Channels, unit_rows

USUAL_DIMS = (512, 128, 64, 32)
MOST_CHANNELS_FOR_ALL_SUBSETS = 4

Cut = tuple[tuple[str, int], ...]  # channels, each with its number of leading dimensions


@dataclass(frozen=True)
class Cell:
    cut: Cut
    stored: bool  # with all the dimensions that the index holds

    @property
    def channels(self) -> list[str]:
        return [name for name, _ in self.cut]

    @property
    def dims(self) -> int:
        return sum(dims for _, dims in self.cut)

    @property
    def name(self) -> str:
        return "+".join(self.channels) + ("" if self.stored else f"@{self.dims}")

    @property
    def singles(self) -> list[Cut]:
        return [(one,) for one in self.cut]


@dataclass(frozen=True)
class Grid:
    config: Config
    stored_dims: Mapping[str, int]
    cells: Sequence[Cell] = ()
    rotations: Mapping[str, Rotation] = field(default_factory=dict)

    @property
    def cuts(self) -> list[Cut]:
        """All that must be ranked: the cells, and for their oracles each channel alone."""
        return list(dict.fromkeys(cut for cell in self.cells for cut in (cell.cut, *cell.singles)))

    @property
    def dims_to_fit(self) -> dict[str, int]:
        """The most dimensions wanted of each channel that is cut, but not stored in PCA order."""
        wanted = sorted({one for cut in self.cuts for one in cut})
        return {
            name: dims
            for name, dims in wanted
            if dims < self.stored_dims[name] and name not in self.config.reductions
        }

    def queries(self, channels: Channels, cut: Cut) -> Queries:
        """Side by side, with the config's weights. A channel whose weight is 0 counts as 1 here."""
        weights = {name: self.config.channels[name].weight or 1 for name, _ in cut}
        values, rotations = dict(channels), {}
        for name, dims in (one for one in cut if one[1] < self.stored_dims[one[0]]):
            if name in self.rotations:
                rotations[name] = self.rotations[name]
                values[name] = rotations[name](values[name])
            values[name] = unit_rows(values[name][:, :dims])
        space = {name: weight / sum(weights.values()) for name, weight in weights.items()}
        return replace(Queries.in_space(values, space), rotations=rotations)


def plan_grid(
    config: Config, stored: Mapping[str, int], subsets: Sequence[Sequence[str]], dims: Sequence[int]
) -> Grid:
    """By default each channel and all together; with `dims` alone, every subset of a few."""
    if unknown := [name for subset in subsets for name in subset or [""] if name not in stored]:
        raise DistindexError(
            f"The index has no channel {unknown[0]!r}. It has: {', '.join(config.channels)}."
        )
    names = [name for name in config.channels if name in config.weights]
    every = dims and len(names) <= MOST_CHANNELS_FOR_ALL_SUBSETS
    sizes = range(1, len(names) + 1) if every else (1, len(names))
    chosen = subsets or [subset for size in sizes for subset in combinations(names, size)]
    rows = [tuple(name for name in config.channels if name in subset) for subset in chosen]
    rows += [(name,) for row in rows if len(row) == 2 for name in row]  # for their histogram
    cells: list[Cell] = []
    for row in sorted(dict.fromkeys(rows), key=len):
        whole = tuple((name, stored[name]) for name in row)
        usual = USUAL_DIMS if not subsets and config.reductions.keys() >= set(row) else ()
        cuts = (_shared_out(total, row) for total in sorted(set(dims or usual), reverse=True))
        fitting = [cut for cut in cuts if all(0 < share <= stored[name] for name, share in cut)]
        cells += [Cell(whole, True), *(Cell(cut, False) for cut in fitting if dims or cut != whole)]
    if unfit := set(dims) - {cell.dims for cell in cells if not cell.stored}:
        held = ", ".join(f"{name} {count}" for name, count in stored.items())
        raise DistindexError(
            f"--dims {min(unfit)} fits no set of channels: it is shared equally among them, and "
            f"the index holds {held}."
        )
    return Grid(config, stored, cells)


def _shared_out(total: int, names: Sequence[str]) -> Cut:
    """As the paper's 128 are 43 + 43 + 42."""
    share, spare = divmod(total, len(names))
    return tuple((name, share + (number < spare)) for number, name in enumerate(names))
