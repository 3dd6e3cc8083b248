"""The program. Results go to stdout; progress, logs and errors go to stderr."""

import gc
import logging
import sys

import typer

from ..errors import DistindexError
from ..progress import console
from . import reading, tables, writing

app = typer.Typer(
    help="Index images and search them, on a laptop or a Ray cluster.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    writing.build,
    reading.search,
    reading.evaluate,
    reading.info,
    reading.serve,
    writing.add,
    writing.remove,
    writing.ingest,
    writing.export,
    reading.classify,
):
    app.command()(command)
log = logging.getLogger("distindex")


class _ConsoleHandler(logging.Handler):
    """Writes through the console that draws the progress bars, so that lines stay above them."""

    def emit(self, record: logging.LogRecord) -> None:
        console.out(tables.shown(record.getMessage()), highlight=False)


def main() -> None:
    gc.set_threshold(200_000)  # a command makes few cycles, and its imports many objects
    log.addHandler(_ConsoleHandler())
    log.setLevel(logging.INFO)
    try:
        app(prog_name="distindex")
    except (DistindexError, OSError) as error:
        log.error("Error: %s", error)
        sys.exit(2)
    finally:
        gc.freeze()  # else Python walks them all once more, on its way out
