"""Guards the files that commands write outside an index."""

from pathlib import Path

from .errors import DistindexError


def require_replaceable(path: Path, *beginnings: str) -> None:
    """Refuse an existing file, unless its text or its columns begin as distindex's own output."""
    if not path.exists() or (path.is_file() and path.stat().st_size == 0):
        return
    if not (path.is_file() and _beginning(path).startswith(beginnings)):
        raise DistindexError(f"{path} exists and distindex did not write it. Choose another --out.")


def _beginning(path: Path) -> str:
    import pyarrow as pa  # not for --help
    import pyarrow.parquet as pq

    try:
        return ",".join(pq.read_schema(path).names) + "\n"
    except pa.ArrowInvalid:
        with path.open(encoding="utf-8", errors="replace") as file:
            return file.read(100)
