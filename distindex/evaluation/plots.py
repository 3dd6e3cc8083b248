"""A report's plots, as SVG."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullLocator

from .report import ApDifferences, Report, Score

# Okabe and Ito's, which people with any colour vision tell apart.
COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"
MARKERS = "osD^v<>"
STYLE: Any = {
    "font.size": 10,
    "svg.hashsalt": "report",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
}
LEAST_SPAN = 0.2
MOST_LINES = 8
MOST_HISTOGRAMS = 3
LONGEST_LABEL = 32


class Plot(NamedTuple):
    title: str
    caption: str
    svg: bytes


def plots_of(report: Report) -> Iterator[Plot]:
    yield Plot(
        "Recall against K", "The band is recall's 95% interval.", _drawn(partial(_recall, report))
    )
    if report.distractors:
        caption = "Nested random subsets of the distractors" + ", before re-ranking" * bool(
            report.rerank
        )
        yield Plot(
            "Accuracy against distractors", caption + ".", _drawn(partial(_distractors, report))
        )
    if not all(cell.stored for cell in report.grid):
        yield Plot(
            "Accuracy against dimensions",
            "Dimensions are shared equally among the channels.",
            _drawn(partial(_dimensions, report)),
        )
    for one in report.ap_differences[:MOST_HISTOGRAMS]:
        caption = "Bars on both sides of zero mean that the two channels complement each other."
        yield Plot(
            "Difference in AP between two channels", caption, _drawn(partial(_differences, one))
        )


def _drawn(draw: Callable[[Axes], None]) -> bytes:
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(4.8, 3.4), layout="constrained")
        axes = figure.add_subplot()
        axes.grid(axis="y", color="#e6e6e6")
        axes.set_axisbelow(True)
        draw(axes)
        figure.savefig(
            svg := io.BytesIO(),
            format="svg",
            metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")),
        )
    return svg.getvalue()


def _recall(report: Report, axes: Axes) -> None:
    cutoffs = list(report.recall)
    low, high = zip(*(report.intervals[f"recall@{k}"] for k in cutoffs), strict=True)
    axes.fill_between(cutoffs, low, high, color=COLOURS[0], alpha=0.15, linewidth=0)
    axes.plot(np.arange(cutoffs[-1]) + 1, report.recall_curve, color=COLOURS[0], label="recall@K")
    axes.plot(
        cutoffs, list(report.hit.values()), "o--", color=COLOURS[1], markersize=3, label="hit@K"
    )
    axes.set(xscale="log", xlabel="K", ylim=(max(min(low) - 0.1, 0), 1.01))
    _ticks(axes, [1, 10, 100, 1000])
    axes.legend(loc="lower right")


def _distractors(report: Report, axes: Axes) -> None:
    counts = [one.distractors for one in report.distractors]
    _accuracy(axes, counts, report.distractors, 0)
    axes.set_xscale("symlog", linthresh=counts[1], linscale=0.6)
    low, high = axes.get_ylim()  # a small loss should look small
    axes.set(
        xlabel="Distractors", ylim=(max(min(low, high - LEAST_SPAN * high), 0), high + 0.01 * high)
    )
    _ticks(axes, [count for count in counts if count == counts[-1] or 2 * count < counts[-1]])


def _dimensions(report: Report, axes: Axes) -> None:
    rows = defaultdict(list)
    for cell in sorted(report.grid, key=lambda cell: (len(cell.channels), cell.dims)):
        rows[tuple(cell.channels)].append(cell)
    lines = [row for row in rows.items() if len(row[1]) > 1]
    lines = (
        lines
        if len(lines) <= MOST_LINES
        else [one for one in lines[:-1] if len(one[0]) == 1] + lines[-1:]
    )
    for number, (channels, cells) in enumerate(lines):
        label = "+".join(channels)
        if (
            len(label) > LONGEST_LABEL
            and len(channels) == max(map(len, rows))
            and number == len(lines) - 1
        ):
            label = f"all {len(channels)}"
        _accuracy(axes, [cell.dims for cell in cells], cells, number, label)
    axes.set(xscale="log", xlabel="Dimensions")
    cut, most = (
        {cell.dims for cell in report.grid if not cell.stored},
        max(one.dims for one in report.grid),
    )
    _ticks(axes, sorted(cut | ({most} if most > 1.5 * max(cut) else set())))
    axes.legend(loc="lower right", fontsize=8)


def _differences(histogram: ApDifferences, axes: Axes) -> None:
    middles = (np.array(histogram.edges[:-1]) + histogram.edges[1:]) / 2
    colours = np.where(middles > 0.01, COLOURS[0], np.where(middles < -0.01, COLOURS[1], "#999999"))
    axes.bar(middles, histogram.counts, 0.09, color=colours)
    first, second = histogram.channels
    axes.set(
        xlabel=f"← {second} is better      {first} is better →",
        ylabel="Queries",
        xticks=[-1, -0.5, 0, 0.5, 1],
    )
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))


def _accuracy(
    axes: Axes, places: Sequence[int], scores: Sequence[Score], number: int, label: str = ""
) -> None:
    values = [one.headline for one in scores]
    style = {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}
    axes.plot(places, values, markersize=4, label=label, **style)  # type: ignore[arg-type]
    axes.set_ylabel("mAP" if scores[0].ns_score is None else "N-S score")


def _ticks(axes: Axes, places: Sequence[int]) -> None:
    short = EngFormatter(sep="", places=None)
    axes.set_xticks(
        places, [f"{one:,}" if one < 10_000 else short(float(f"{one:.2g}")) for one in places]
    )
    axes.xaxis.set_minor_locator(NullLocator())
