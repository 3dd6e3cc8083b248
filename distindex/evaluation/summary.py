"""Turns the metrics of single queries into a report's means, intervals and analyses."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from .measurement import FINAL, FIRST_STAGE, Measurement
from .metrics import CUTOFFS, PRECISION_CUTOFFS, Measures
from .report import ApDifferences, GridCell, Reranking, Score, Scores, WithDistractors
from .statistics import intervals, paired_p_value

HISTOGRAM_EDGES = np.linspace(-1.05, 1.05, 22).round(2)  # no difference is the middle of a bin
REPORTED_AS = {"ap": "map", "ns": "ns_score"}


class Summary:
    def __init__(self, measurement: Measurement, seed: int) -> None:
        self._measurement, self._measures, self._seed = measurement, measurement.measures, seed
        self._has_ns_score = measurement.truth.has_ns_score

    def fields(self, reranked: bool) -> dict[str, Any]:
        """Those of `Report` that follow from the measurement."""
        measurement, final = self._measurement, self._scores(FINAL)
        protocols = [
            name
            for name in measurement.truth.protocols
            if not np.isnan(self._measures[name]["ap"]).all()
        ]
        return dict(final) | {
            "index_recall": measurement.index_recall,
            "protocols": {name: self._scores(name) for name in protocols},
            "grid": list(self._grid()),
            "ap_differences": list(self._ap_differences()),
            "distractors": [
                WithDistractors(**dict(self._score(self._measures[count])), distractors=count)
                for count in measurement.distractors
            ],
            "reranking": self._reranking() if reranked else None,
            "recall_curve": (measurement.recall_curve / final.queries).tolist(),
        }

    def _score(self, measures: Measures) -> Score:
        ap, ns = (float(np.nanmean(measures[name])) for name in ("ap", "ns"))
        return Score(map=ap, ns_score=ns if self._has_ns_score else None)

    def _scores(self, way: Hashable) -> Scores:
        counted = ~np.isnan(self._measures[way]["ap"])
        measures = {name: values[counted] for name, values in self._measures[way].items()}
        names = [name for name in measures if name != "ns" or self._has_ns_score]
        bounds = intervals(np.column_stack([measures[name] for name in names]), self._seed).tolist()
        return Scores(
            **dict(self._score(measures)),
            queries=counted.sum(),
            recall={k: measures[f"recall@{k}"].mean() for k in CUTOFFS},
            hit={k: measures[f"hit@{k}"].mean() for k in CUTOFFS},
            precision={k: measures[f"precision@{k}"].mean() for k in PRECISION_CUTOFFS},
            intervals={
                REPORTED_AS.get(name, name): one for name, one in zip(names, bounds, strict=True)
            },
        )

    def _grid(self) -> Iterable[GridCell]:
        for cell in self._measurement.grid.cells:
            alone = [self._measures[cut] for cut in cell.singles]
            best = {name: np.max([one[name] for one in alone], 0) for name in alone[0]}
            yield GridCell(
                **dict(self._score(self._measures[cell.cut])),
                channels=cell.channels,
                dims=cell.dims,
                stored=cell.stored,
                oracle=self._score(best) if len(alone) > 1 else None,
            )

    def _ap_differences(self) -> Iterable[ApDifferences]:
        """For each pair of channels in the grid, or else for its two best."""
        stored = [cell for cell in self._measurement.grid.cells if cell.stored]
        ap = {cut[0][0]: self._measures[cut]["ap"] for cell in stored for cut in cell.singles}
        best = sorted(ap, key=lambda name: -np.nanmean(ap[name]))[:2]
        pairs = [cell.channels for cell in stored if len(cell.cut) == 2] or [best] * (
            len(best) == 2
        )
        for first, second in pairs:
            counts, edges = np.histogram(ap[first] - ap[second], HISTOGRAM_EDGES)
            yield ApDifferences(
                channels=(first, second), edges=edges.tolist(), counts=counts.tolist()
            )

    def _reranking(self) -> Reranking:
        before, after = self._measures[FIRST_STAGE], self._measures[FINAL]
        gains = after["ap"] - before["ap"]
        gains = gains[~np.isnan(gains)]
        return Reranking(
            before=self._score(before),
            after=self._score(after),
            gain=gains.mean(),
            interval=intervals(gains[:, None], self._seed)[0].tolist(),
            p_value=paired_p_value(gains, self._seed),
            better=(gains > 0).sum(),
            worse=(gains < 0).sum(),
        )
