"""The commands. Results go to stdout; progress, logs and errors go to stderr."""

import logging
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import distindex

from ..config_files import DEFAULT_PRESET, PRESETS, parse_overrides
from ..errors import DistindexError
from ..progress import console
from . import answers, tables

app = typer.Typer(
    help="Index images and search them, on a laptop or a Ray cluster.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
log = logging.getLogger("distindex")

Uri = Annotated[str, Argument(metavar="INDEX", help="The index's folder.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")]
Workers = Annotated[
    int | None, Option(help="Most GPUs to extract on, or cores where there is no GPU.")
]
Address = Annotated[
    str | None, Option(help="A Ray cluster to join. Default: RAY_ADDRESS, else a private Ray.")
]
Rerank = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="qe, graph or geometric. Repeat it to chain them."),
]
TrustCode = Annotated[
    bool, Option("--trust-code", help="Run the extractor code that an index names.")
]
CONFIG_HELP = f"A YAML file or a preset: {', '.join(PRESETS)}."
Json = Annotated[bool, Option("--json", help="Print JSON.")]


@app.command()
def build(
    sources: Annotated[
        list[str],
        Argument(
            metavar="SOURCE...",
            help="Folders, images, Parquet files, globs or indexes; NAME=SOURCE names one.",
        ),
    ],
    index: Annotated[str, Option(help="The folder to build in.")],
    config: Annotated[
        str | None, Option(help=f"{CONFIG_HELP} Default: a reused index's, else {DEFAULT_PRESET}.")
    ] = None,
    overrides: Set = None,
    distractors: Annotated[
        list[str] | None,
        Option(metavar="SOURCE", help="Images to index that ground truth never names."),
    ] = None,
    train: Annotated[
        list[str] | None,
        Option(
            metavar="SOURCE", help="Images to train on. Default: the distractors, else the sources."
        ),
    ] = None,
    model: Annotated[
        str | None, Option(metavar="INDEX", help="Use this index's model instead of training.")
    ] = None,
    exclude: Annotated[
        str | None, Option(metavar="FILE", help="Ids to leave out, one on each line.")
    ] = None,
    shards: Annotated[int | None, Option(help="Default: one for each million images.")] = None,
    id_column: Annotated[str | None, Option(help="The Parquet column that names images.")] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace an index, reusing what has not changed.")
    ] = False,
    trust_code: TrustCode = False,
    workers: Workers = None,
    address: Address = None,
) -> None:
    """Build an index. Run again after an interruption, it continues where it stopped."""
    built = distindex.build(
        sources,
        index,
        config=config,
        set=parse_overrides(overrides or ()),
        distractors=distractors or (),
        train=train or (),
        model=model,
        exclude=exclude,
        shards=shards,
        id_column=id_column,
        overwrite=overwrite,
        trust_code=trust_code,
        workers=workers,
        address=address,
    )
    tables.print_info(built)
    if built.skipped:
        log.warning(
            "Unreadable images were skipped: %s. 'distindex info --skipped' lists them.",
            f"{built.skipped:,}",
        )


@app.command()
def search(
    uri: Uri,
    queries: Annotated[
        list[str], Argument(metavar="QUERY...", help="Images, folders, Parquet files or globs.")
    ],
    k: Annotated[int, Option("-k", help="Results for each query.")] = 10,
    rerank: Rerank = None,
    box: Annotated[
        str | None,
        Option(metavar="X1,Y1,X2,Y2", help="Search for this part of each query, in pixels."),
    ] = None,
    as_json: Json = False,
    out: Annotated[
        Path | None, Option(help="Write the results to a .parquet, .csv or .jsonl file.")
    ] = None,
    overrides: Set = None,
    trust_code: TrustCode = False,
    workers: Workers = None,
    address: Address = None,
) -> None:
    """Find the indexed images most like each query. Exits with 1 if some could not be read."""
    write = answers.choose_writer(as_json, out)
    with distindex.open(
        uri,
        set=parse_overrides(overrides or ()),
        trust_code=trust_code,
        workers=workers,
        address=address,
    ) as index:
        found = index.search(queries, k, rerank=rerank or (), box=_parse_box(box) if box else None)
    write(found)
    failed = [answer for answer in found if answer.error]
    for answer in failed:
        log.warning("%s cannot be searched for: %s.", answer.query, answer.error)
    raise typer.Exit(1 if failed else 0)


@app.command()
def evaluate(
    uri: Uri,
    truth: Annotated[
        str,
        Option(help="holidays, ukbench, an Oxford gt_files folder, or copies for any collection."),
    ],
    out: Annotated[
        str, Option(metavar="DIR", help="The folder for report.json and queries.parquet.")
    ],
    rerank: Rerank = None,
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
        rerank=rerank or (),
        set=parse_overrides(overrides or ()),
        trust_code=trust_code,
        workers=workers,
        address=address,
    )
    tables.print_report(report)


@app.command()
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
        set=parse_overrides(overrides or ()),
        test=test,
        label_column=label_column,
        workers=workers,
        address=address,
    )
    tables.print_classification(report)


@app.command()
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


class _ConsoleHandler(logging.Handler):
    """Writes through the console that draws the progress bars, so that lines stay above them."""

    def emit(self, record: logging.LogRecord) -> None:
        console.out(tables.shown(record.getMessage()), highlight=False)


def main() -> None:
    log.addHandler(_ConsoleHandler())
    log.setLevel(logging.INFO)
    try:
        app(prog_name="distindex")
    except (DistindexError, OSError) as error:
        log.error("Error: %s", error)
        sys.exit(2)
