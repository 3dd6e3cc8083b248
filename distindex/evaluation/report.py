"""What report.json says. Metrics are means over the queries, as fractions of 1; N-S is out of 4."""

from typing import Literal

from ..config import Config, Frozen
from ..storage.manifest import Training

Interval = tuple[float, float]
# What became of each kind of name in `Report.problems`.
PROBLEMS = {
    "absent": "Named by the ground truth but not there; relevant ones count as missed",
    "skipped": "Unreadable; relevant ones count as missed",
    "ambiguous": "Names that fit several images; relevant ones count as missed",
    "not_asked": "Queries with no usable image, which score 0",
    "without_positives": "Queries with no relevant image, left out of the means",
    "uncropped": "Queries that are stored vectors, so that their boxes were not applied",
    "unlabelled": "Images with no label, which are not queries",
    "unlisted": "Indexed images outside the benchmark's list, which leave every ranking",
}


class Score(Frozen):
    map: float
    ns_score: float | None = None

    @property
    def headline(self) -> float:
        return self.map if self.ns_score is None else self.ns_score


class Scores(Score):
    queries: int
    recall: dict[int, float]
    hit: dict[int, float]
    precision: dict[int, float]
    intervals: dict[str, Interval]  # 95%, by names such as `map` and `recall@10`


class GridCell(Score):
    channels: list[str]
    dims: int
    stored: bool  # with all the dimensions that the index holds
    oracle: Score | None  # each query's best channel alone


class ApDifferences(Frozen):
    """The histogram of AP with the first channel minus AP with the second."""

    channels: tuple[str, str]
    edges: list[float]
    counts: list[int]


class WithDistractors(Score):
    distractors: int


class Reranking(Frozen):
    before: Score
    after: Score
    gain: float  # in mAP
    interval: Interval
    p_value: float
    better: int  # queries
    worse: int


class Result(Frozen):
    id: str
    rank: int
    relevant: bool


class Example(Frozen):
    query: str
    ap: float
    positives: int
    results: list[Result]  # the first few, then the next relevant one


class Problem(Frozen):
    meaning: str
    count: int
    examples: list[str]


class Report(Scores):
    truth: str
    images: int
    rerank: list[str]
    scoring: Literal["exhaustive", "index"]
    index_type: str
    index_recall: float  # of the top 100, against exhaustive scoring
    queries_without_positives: int  # left out of the means
    queries_not_indexed: int  # counted as finding nothing
    positives_not_indexed: int  # counted as not found
    queries_not_sampled: int
    problems: dict[str, Problem]
    protocols: dict[str, Scores]
    grid: list[GridCell]
    grid_fitted_on: str | None  # the images of the PCA, for channels that are stored whole
    ap_differences: list[ApDifferences]
    distractors: list[WithDistractors]
    reranking: Reranking | None
    best: list[Example]
    worst: list[Example]
    timings: dict[str, float]  # seconds
    build_timings: dict[str, float]
    training: Training | None
    config: Config
    recall_curve: list[float]  # for each K from 1 to 1000

    def __eq__(self, other: object) -> bool:
        """Whatever the time that each took."""
        clocks = {"timings", "build_timings"}
        return isinstance(other, Report) and self.model_dump(exclude=clocks) == other.model_dump(
            exclude=clocks
        )

    @property
    def scope(self) -> str:
        sample = (
            f" (a sample of {self.queries + self.queries_not_sampled:,})"
            if self.queries_not_sampled
            else ""
        )
        return f"{self.queries:,} queries{sample} against {self.images:,} images"
