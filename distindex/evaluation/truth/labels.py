"""Ground truth by label: images are relevant to each other if they share one."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ...errors import DistindexError
from ...images.tables import as_text
from .judgement import Judgement, Truth
from .names import candidates
from .scene import Images, Scene

Labels = Sequence[str]


def folders(scene: Scene) -> Truth:
    """Queries from another source meet the folders of the same path below any source."""

    def labels(images: Images) -> list[Labels]:
        paths = [name.rpartition("/")[0] for name in images.ids]
        return [[(scene.outside and path.partition("/")[2]) or path] for path in paths]

    return _of_all_images(scene, labels, "the same folder")


def column(scene: Scene, name: str) -> Truth:
    """By a kept column. A list gives several labels."""

    def labels(images: Images) -> list[Labels]:
        values = [json.loads(kept or "{}").get(name) for kept in images.rows["kept"].to_pylist()]
        lists = (value if isinstance(value, list) else [value] for value in values)
        return [list(filter(None, map(as_text, many))) for many in lists]

    return _of_all_images(scene, labels, f"the same {name}")


def listed(scene: Scene, labels: Mapping[str, Labels]) -> Truth:
    """By a table. With queries from outside, it labels both them and the collection."""
    inside = candidates(labels, scene.collection.rows)
    outside = candidates(labels, scene.outside.rows) if scene.outside else inside
    members: dict[int, list[str]] = defaultdict(list)
    askers: dict[int | str, list[str]] = defaultdict(list)  # by position, or else by name
    for name, own in labels.items():
        address = None
        if inside[name] or not outside[name]:
            address = scene.address(name, scene.settle(name, inside[name], scene.collection))
            members[address] += own
        if outside[name] or not scene.outside:
            asker = scene.settle(name, outside[name], scene.askers)
            askers[name if asker is None else asker] += own
            if scene.outside and address is not None and address not in scene.own(asker):
                raise DistindexError(
                    f"{name} in the ground truth fits both a query and another, indexed image. "
                    "Start it with its source's name."
                )

    def query(key: int | str) -> tuple[str, int | None, list[int]]:
        if isinstance(key, int):
            return scene.askers.ids[key], key, scene.own(key)
        return key, None, [] if scene.outside else [scene.missing(key)]

    for position in set(range(len(scene.askers.ids))) - askers.keys():
        scene.note("unlabelled", scene.askers.ids[position])
    return Truth(_ByLabel(members.items(), [(*query(key), own) for key, own in askers.items()]))


def _of_all_images(scene: Scene, read: Callable[[Images], list[Labels]], what: str) -> Truth:
    labels = read(scene.collection)
    if len({tuple(one) for one in labels}) == 1 and labels[0]:
        raise DistindexError(
            f"All images have {what}, {labels[0][0]}, so every result would count as right. "
            "--truth copies needs no labels."
        )
    for images in filter(None, (scene.collection, scene.outside)):
        for position in np.flatnonzero(images.addresses < 0):
            scene.note("skipped", images.ids[position])
    asking = zip(scene.askers.ids, read(scene.outside) if scene.outside else labels, strict=True)
    queries = [(name, asker, scene.own(asker), own) for asker, (name, own) in enumerate(asking)]
    return Truth(_ByLabel(zip(scene.collection.addresses.tolist(), labels, strict=True), queries))


class _ByLabel(Sequence[Judgement]):
    """Made on demand, since all together can be far too large."""

    def __init__(
        self,
        members: Iterable[tuple[int, Labels]],
        queries: Sequence[tuple[str, int | None, list[int], Labels]],
    ) -> None:
        lists = defaultdict(list)
        for address, labels in members:
            for label in set(labels):
                lists[label].append(address)
        self._groups, self._queries = (
            {label: np.array(some) for label, some in lists.items()},
            queries,
        )

    def __len__(self) -> int:
        return len(self._queries)

    def __getitem__(self, number: Any) -> Any:
        name, asker, own, labels = self._queries[number]
        groups = [self._groups[label] for label in set(labels) if label in self._groups]
        positives = (
            groups[0]
            if len(groups) == 1
            else np.unique(np.concatenate([np.empty(0, int), *groups]))
        )
        return Judgement(name, asker, positives, own)
