"""The commands that search, measure or describe."""

import logging
from typing import Annotated

import typer
from typer import Argument, Option

import distindex

from ..config_files import DEFAULT_PRESET
from ..errors import DistindexError
from . import reports, tables
from .options import CONFIG_HELP, Address, Json, Rerank, Set, TrustCode, Uri, Workers, computing

log = logging.getLogger(__name__)


def search(
    uri: Uri,
    queries: Annotated[
        list[str], Argument(metavar="QUERY...", help="Images, or any source of images or vectors.")
    ],
    k: Annotated[int, Option("-k", help="Results for each query.")] = 10,
    rerank: Rerank = None,
    box: Annotated[
        str | None,
        Option(metavar="X1,Y1,X2,Y2", help="Search for this part of each query, in pixels."),
    ] = None,
    as_json: Json = False,
    out: Annotated[
        str | None,
        Option(metavar="FILE", help="Write the results to a .parquet, .csv or .jsonl file."),
    ] = None,
    overrides: Set = None,
    trust_code: TrustCode = False,
    workers: Workers = None,
    address: Address = None,
) -> None:
    """Find the indexed images most like each query. Exits with 1 if some could not be read."""
    from .answers import choose_writer  # Arrow is not for --help

    write = choose_writer(as_json, out)
    with distindex.open(
        uri, trust_code=trust_code, **computing(overrides, workers, address)
    ) as index:
        found = index.search(queries, k, rerank=rerank or (), box=_parse_box(box) if box else None)
    write(found)
    failed = [answer for answer in found if answer.error]
    for answer in failed:
        log.warning("%s cannot be searched for: %s.", answer.query, answer.error)
    raise typer.Exit(1 if failed else 0)


def evaluate(
    uri: Uri,
    truth: Annotated[
        str,
        Option(
            help="holidays, ukbench, folders, a kept column, a CSV or Parquet table, an Oxford "
            "gt_files folder, a gnd_*.pkl file, or copies, which needs no labels."
        ),
    ],
    out: Annotated[str, Option(metavar="DIR", help="The folder for report.html and its data.")],
    queries: Annotated[
        list[str] | None, Option(metavar="SOURCE", help="Queries that are not in the index.")
    ] = None,
    rerank: Rerank = None,
    channels: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="A set of channels: a row of the report's grid."),
    ] = None,
    dims: Annotated[
        list[int] | None, Option(metavar="N", help="Dimensions in all: a column of the grid.")
    ] = None,
    overrides: Set = None,
    trust_code: TrustCode = False,
    workers: Workers = None,
    address: Address = None,
) -> None:
    """Measure mAP and recall@K against ground truth."""
    report = distindex.evaluate(
        uri,
        truth,
        out,
        queries=queries or (),
        rerank=rerank or (),
        channels=channels or (),
        dims=dims or (),
        trust_code=trust_code,
        **computing(overrides, workers, address),
    )
    reports.print_report(report, with_grid=bool(channels or dims))
    log.info("The report is %s/report.html.", out.rstrip("/"))


def classify(
    source: Annotated[
        str, Argument(metavar="SOURCE", help="A folder for each class, or Parquet with labels.")
    ],
    out: Annotated[str, Option(metavar="DIR", help="The folder for report.json and the features.")],
    config: Annotated[str, Option(help=CONFIG_HELP)] = DEFAULT_PRESET,
    test: Annotated[
        str | None, Option(metavar="SOURCE", help="Test images. Default: random splits.")
    ] = None,
    label_column: Annotated[str | None, Option(help="The Parquet column of labels.")] = None,
    overrides: Set = None,
    workers: Workers = None,
    address: Address = None,
) -> None:
    """Measure how well a linear SVM classifies images from their features."""
    report = distindex.classify(
        source,
        out,
        config=config,
        test=test,
        label_column=label_column,
        **computing(overrides, workers, address),
    )
    reports.print_classification(report)


def info(
    uri: Uri,
    as_json: Json = False,
    skipped: Annotated[
        bool, Option("--skipped", help="List the images that could not be read.")
    ] = False,
    verify: Annotated[
        bool, Option("--verify", help="Check every file against its checksum.")
    ] = False,
) -> None:
    """Describe an index."""
    summary = distindex.info(uri, verify=verify)
    if verify:
        log.info("Every file matches its checksum.")
    if skipped:
        tables.print_skipped(distindex.skipped(uri).to_pylist(), as_json)
    elif as_json:
        print(summary.model_dump_json())
    else:
        tables.print_info(summary)


def _parse_box(text: str) -> tuple[float, float, float, float]:
    try:
        left, top, right, bottom = map(float, text.split(","))
    except ValueError:
        raise DistindexError(f"--box takes four numbers, X1,Y1,X2,Y2, not {text!r}.") from None
    return left, top, right, bottom
