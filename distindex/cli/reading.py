"""The commands that search, measure, describe or serve."""

import logging
from typing import Annotated

import typer
from typer import Argument, Option

import distindex

from ..config_files import DEFAULT_PRESET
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
    from ..images.queries import parse_box  # these load Arrow, which is not for --help
    from .answers import choose_writer

    write = choose_writer(as_json, out)
    with distindex.open(
        uri, trust_code=trust_code, **computing(overrides, workers, address)
    ) as index:
        found = index.search(queries, k, rerank=rerank or (), box=parse_box(box) if box else None)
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


def serve(
    uri: Uri,
    host: Annotated[
        str, Option(help="Any but loopback needs a token in DISTINDEX_TOKEN.")
    ] = "127.0.0.1",
    port: int = 8000,
    max_upload_mb: float = 32,
    overrides: Set = None,
    trust_code: TrustCode = False,
    workers: Workers = None,
    address: Address = None,
) -> None:
    """Serve a search page and an HTTP API."""
    distindex.serve(
        uri,
        host=host,
        port=port,
        max_upload_mb=max_upload_mb,
        trust_code=trust_code,
        **computing(overrides, workers, address),
    )
