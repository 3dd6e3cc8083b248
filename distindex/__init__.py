"""Large-scale image retrieval. docs/python-api.md describes these names."""

import pkgutil
from typing import TYPE_CHECKING, Any

from .errors import DistindexError as DistindexError

if TYPE_CHECKING:
    from .evaluation.report import Report as Report
    from .jobs.add import add as add
    from .jobs.build import build as build
    from .jobs.classify import Classification as Classification
    from .jobs.classify import classify as classify
    from .jobs.export import export as export
    from .jobs.index import Index as Index
    from .jobs.index import evaluate as evaluate
    from .jobs.index import open as open
    from .jobs.info import IndexInfo as IndexInfo
    from .jobs.info import info as info
    from .jobs.info import skipped as skipped
    from .jobs.ingest import Written as Written
    from .jobs.ingest import ingest as ingest
    from .jobs.remove import remove as remove
    from .jobs.search import Answer as Answer
    from .jobs.update import Update as Update
    from .search.ranking import Hit as Hit
    from .server.serve import serve as serve

# Imported on first use, so that `distindex --help` and the workers load only what they need.
_MODULES = {
    "Answer": "jobs.search",
    "Classification": "jobs.classify",
    "Hit": "search.ranking",
    "Index": "jobs.index",
    "IndexInfo": "jobs.info",
    "Report": "evaluation.report",
    "Update": "jobs.update",
    "Written": "jobs.ingest",
    "add": "jobs.add",
    "build": "jobs.build",
    "classify": "jobs.classify",
    "evaluate": "jobs.index",
    "export": "jobs.export",
    "info": "jobs.info",
    "ingest": "jobs.ingest",
    "open": "jobs.index",
    "remove": "jobs.remove",
    "serve": "server.serve",
    "skipped": "jobs.info",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'distindex' has no attribute {name!r}")
    return pkgutil.resolve_name(f"distindex.{_MODULES[name]}:{name}")


def __dir__() -> list[str]:
    return [*_MODULES, "DistindexError"]
