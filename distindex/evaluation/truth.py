"""Ground truth: which images each query should find."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from ..errors import DistindexError

UKBENCH_GROUP = 4


@dataclass(frozen=True)
class Judgement:
    query: str
    positives: tuple[str, ...]  # ids, indexed or not
    ignored: tuple[str, ...] = ()


def holidays(ids: Iterable[str]) -> list[Judgement]:
    """Names that end in 00 are queries, and share all but their last two digits with positives."""
    numbered = _numbered(ids, r"(\d{6})", "holidays", "100000.jpg")
    groups = defaultdict(list)
    for number, name in numbered.items():
        if number % 100:
            groups[number // 100].append(name)
    return [
        Judgement(name, tuple(groups[number // 100]), ignored=(name,))
        for number, name in numbered.items()
        if number % 100 == 0
    ]


def ukbench(ids: Iterable[str]) -> list[Judgement]:
    """Groups of four. Every image is a query, and one of its own positives."""
    numbered = _numbered(ids, r"ukbench(\d{5})", "ukbench", "ukbench00000.jpg")

    def group(number: int) -> tuple[str, ...]:
        first = number - number % UKBENCH_GROUP
        return tuple(
            numbered.get(member, f"ukbench{member:05d}")
            for member in range(first, first + UKBENCH_GROUP)
        )

    return [Judgement(name, group(number)) for number, name in numbered.items()]


def _numbered(ids: Iterable[str], pattern: str, truth: str, example: str) -> dict[int, str]:
    numbered: dict[int, str] = {}
    for name in ids:
        match = re.fullmatch(pattern, PurePosixPath(name).stem, re.IGNORECASE)
        if match and numbered.setdefault(int(match[1]), name) != name:
            raise DistindexError(
                f"--truth {truth} cannot tell {numbered[int(match[1])]} from {name}. "
                "Index the source that is not the benchmark with --distractors."
            )
    if not numbered:
        raise DistindexError(
            f"--truth {truth} needs images with names like {example}, and the index has none "
            "outside its distractors. --truth copies works with any collection."
        )
    return dict(sorted(numbered.items()))
