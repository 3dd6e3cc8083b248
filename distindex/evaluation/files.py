"""The files of a report."""

import csv
import io
import json
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from ..storage.files import Location, absolute
from ..storage.outputs import Output, json_output
from .measurement import FINAL, FIRST_STAGE, Measurement
from .report import Report

PAGE_BEGINNING = "<!doctype html>\n<!-- distindex report -->"
GRID_COLUMNS = "channels", "dims", "stored", "map", "oracle_map", "ns_score", "oracle_ns_score"
FIRST_KEYS = "truth", "images", "queries", "map"


class ReportFiles:
    """Made before the work starts, since it refuses to replace files that are not a report's."""

    def __init__(self, out: Location) -> None:
        folder = absolute(out)
        self._json = json_output(f"{folder}/report.json", FIRST_KEYS[0])
        self._queries = Output(f"{folder}/queries.parquet", "query,ap,positives,ranks")
        self._grid = Output(f"{folder}/grid.csv", ",".join(GRID_COLUMNS))
        self._page = Output(f"{folder}/report.html", PAGE_BEGINNING)

    def write(
        self, report: Report, measurement: Measurement, pictures: Mapping[tuple[str, str], bytes]
    ) -> None:
        from .page import render  # matplotlib is slow to import

        self._page.write(render(report, pictures))
        self._queries.write(_query_table(report, measurement))
        self._grid.write(_grid_csv(report))
        content = report.model_dump(
            mode="json", exclude={"ns_score"} if report.ns_score is None else None
        )
        self._json.write(
            json.dumps(dict.fromkeys(FIRST_KEYS) | content, indent=2, ensure_ascii=False) + "\n"
        )


def _query_table(report: Report, measurement: Measurement) -> pa.Table:
    measures, final = measurement.measures, measurement.measures[FINAL]
    ways = {
        **{name: name for name in report.protocols},
        **({"before_reranking": FIRST_STAGE} if report.reranking else {}),
        **{f"{count}_distractors": count for count in measurement.distractors},
        **{cell.name: cell.cut for cell in measurement.grid.cells},
    }
    headline = ["ap"] + ["ns"] * (report.ns_score is not None)
    columns = {
        "query": [one.query for one in measurement.truth.judgements],
        "ap": final["ap"],
        "positives": measurement.positives,
        "ranks": pa.array(
            [[] if one is None else one for one in measurement.ranks], pa.list_(pa.int64())
        ),
        **{name: values for name, values in final.items() if name != "ns" or name in headline},
        **{
            f"{metric}:{name}": pa.array(measures[way][metric], from_pandas=True)
            for name, way in ways.items()
            for metric in headline
        },
    }
    return pa.table(columns).filter(~np.isnan(final["ap"]))


def _grid_csv(report: Report) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(GRID_COLUMNS)
    for cell in report.grid:
        oracle = dict(cell.oracle or {})
        writer.writerow(
            [
                "+".join(cell.channels),
                cell.dims,
                cell.stored,
                cell.map,
                oracle.get("map"),
                cell.ns_score,
                oracle.get("ns_score"),
            ]
        )
    return text.getvalue()
