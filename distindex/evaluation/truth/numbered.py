"""Holidays and UKBench, whose ground truth is in the numbers of their file names."""

import re
from collections import defaultdict
from pathlib import PurePosixPath

import numpy as np

from ...errors import DistindexError
from .judgement import Judgement, Truth
from .scene import Images, Scene

UKBENCH_GROUP = 4


def holidays(scene: Scene) -> Truth:
    """Names that end in 00 are queries, and share all but their last two digits with positives."""
    indexed, asking = _numbered(scene, r"(\d{6})", "holidays", "100000.jpg")
    groups = defaultdict(list)
    for number, address in indexed.items():
        groups[number // 100].append(address)
    askers: dict[int, int | None] = {
        number: asker for number, asker in asking.items() if number % 100 == 0
    }
    for group in () if scene.outside else groups.keys() - {number // 100 for number in askers}:
        askers[100 * group] = None
        scene.note("absent", f"{group:04d}00")

    def judgement(number: int, asker: int | None) -> Judgement:
        name = f"{number:06d}" if asker is None else scene.askers.ids[asker]
        own = [indexed[number]] if number in indexed else []
        return Judgement(name, asker, np.array(groups[number // 100], int), own)

    return Truth([judgement(number, askers[number]) for number in sorted(askers)])


def ukbench(scene: Scene) -> Truth:
    """Groups of four. Every image is a query, and one of its own positives."""
    indexed, asking = _numbered(scene, r"ukbench(\d{5})", "ukbench", "ukbench00000.jpg")

    def address(number: int) -> int:
        if number not in indexed:
            scene.note("absent", f"ukbench{number:05d}")
        return indexed.get(number, scene.missing(str(number)))

    def group(number: int) -> np.ndarray:
        first = number - number % UKBENCH_GROUP
        return np.array(list(map(address, range(first, first + UKBENCH_GROUP))))

    judgements = [
        Judgement(scene.askers.ids[asker], asker, group(number)) for number, asker in asking.items()
    ]
    return Truth(judgements, has_ns_score=True)


def _numbered(
    scene: Scene, pattern: str, truth: str, example: str
) -> tuple[dict[int, int], dict[int, int]]:
    """By number: the addresses of the collection's images, and the positions of the askers."""

    def positions(images: Images) -> dict[int, int]:
        found: dict[int, int] = {}
        for position, name in enumerate(images.ids):
            if match := re.fullmatch(pattern, PurePosixPath(name).stem, re.IGNORECASE):
                if (first := found.setdefault(int(match[1]), position)) != position:
                    raise DistindexError(
                        f"--truth {truth} cannot tell {images.ids[first]} from {name}. "
                        "Index the source that is not the benchmark with --distractors."
                    )
                scene.settle(name, [position], images)
        if not found:
            place = (
                "--queries" if images is scene.outside else "the index, outside its distractors,"
            )
            raise DistindexError(
                f"--truth {truth} needs images with names like {example}, and {place} has none. "
                "--truth copies works with any collection."
            )
        return dict(sorted(found.items()))

    indexed = positions(scene.collection)
    asking = positions(scene.outside) if scene.outside else indexed
    return {number: scene.address("", position) for number, position in indexed.items()}, asking
