"""The commands that write an index, or Parquet."""

import logging
from typing import Annotated

from typer import Argument, Option

import distindex

from ..config_files import DEFAULT_PRESET
from . import tables
from .options import (
    CONFIG_HELP,
    SOURCE_HELP,
    Address,
    Distractors,
    IdColumn,
    KeepColumns,
    Set,
    Sources,
    TrustCode,
    Uri,
    Workers,
    computing,
)

log = logging.getLogger(__name__)


def build(
    sources: Sources,
    index: Annotated[str, Option(metavar="URI", help="The folder or s3:// URI to build in.")],
    config: Annotated[
        str | None, Option(help=f"{CONFIG_HELP} Default: a reused index's, else {DEFAULT_PRESET}.")
    ] = None,
    overrides: Set = None,
    distractors: Distractors = None,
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
    shards: Annotated[
        int | None, Option(help="Default: by the collection's size, the cores and the memory.")
    ] = None,
    id_column: IdColumn = None,
    keep_columns: KeepColumns = None,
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
        distractors=distractors or (),
        train=train or (),
        model=model,
        exclude=exclude,
        shards=shards,
        id_column=id_column,
        keep_columns=keep_columns or (),
        overwrite=overwrite,
        trust_code=trust_code,
        **computing(overrides, workers, address),
    )
    tables.print_info(built)
    _warn_of_skipped(built.skipped)


def add(
    uri: Uri,
    sources: Annotated[list[str] | None, Argument(metavar="SOURCE...", help=SOURCE_HELP)] = None,
    distractors: Distractors = None,
    id_column: IdColumn = None,
    keep_columns: KeepColumns = None,
    restore: Annotated[
        bool, Option("--restore", help="Also bring back images that were removed.")
    ] = False,
    overrides: Set = None,
    trust_code: TrustCode = False,
    workers: Workers = None,
    address: Address = None,
) -> None:
    """Add new images to an index, and replace those that have changed."""
    update = distindex.add(
        uri,
        sources or (),
        distractors=distractors or (),
        id_column=id_column,
        keep_columns=keep_columns or (),
        restore=restore,
        trust_code=trust_code,
        **computing(overrides, workers, address),
    )
    tables.print_counts(update, "added", "replaced", "unchanged", "unreadable", "images")
    _warn_of_skipped(update.unreadable)
    if update.left_out:
        log.warning(
            "Images that were removed stay out: %s. --restore brings them back.",
            f"{update.left_out:,}",
        )


def remove(
    uri: Uri,
    ids: Annotated[
        list[str] | None, Argument(metavar="ID...", help="As search prints them.")
    ] = None,
    from_file: Annotated[
        str | None,
        Option(
            "--from", metavar="FILE", help="An id on each line, or a CSV or Parquet column 'id'."
        ),
    ] = None,
    overrides: Set = None,
    workers: Workers = None,
    address: Address = None,
) -> None:
    """Take images out of an index."""
    update = distindex.remove(
        uri, ids or (), from_file=from_file, **computing(overrides, workers, address)
    )
    tables.print_counts(update, "removed", "images")


def ingest(
    sources: Sources,
    out: Annotated[str, Option(metavar="URI", help="A new or empty folder.")],
    id_column: IdColumn = None,
    keep_columns: KeepColumns = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Delete what an earlier ingest wrote there.")
    ] = False,
    overrides: Set = None,
    workers: Workers = None,
    address: Address = None,
) -> None:
    """Pack images into Parquet files, without encoding them again."""
    written = distindex.ingest(
        sources,
        out,
        id_column=id_column,
        keep_columns=keep_columns or (),
        overwrite=overwrite,
        **computing(overrides, workers, address),
    )
    tables.print_counts(written, "images", "unreadable", "files")


def export(
    uri: Uri,
    out: Annotated[str, Option(metavar="URI", help="A .parquet file, or a folder for several.")],
    overrides: Set = None,
    workers: Workers = None,
    address: Address = None,
) -> None:
    """Write an index's ids, vectors and kept columns as Parquet."""
    tables.print_counts(
        distindex.export(uri, out, **computing(overrides, workers, address)), "images", "files"
    )


def _warn_of_skipped(count: int) -> None:
    if count:
        log.warning(
            "Unreadable images were skipped: %s. 'distindex info --skipped' lists them.",
            f"{count:,}",
        )
