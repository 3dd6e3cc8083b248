"""Parquet sets whose rows name image files, by path or by S3 URI."""

import posixpath
from concurrent.futures import ThreadPoolExecutor

from ..storage.files import files_at, is_remote
from .files import PERMISSION_DENIED, ImageFile
from .parquet import TableUnit

LOOKUP_THREADS = 16


def named_files(unit: TableUnit, source: str) -> list[ImageFile]:
    """A relative path starts from the Parquet file's folder."""
    folder = posixpath.dirname(unit.path)

    def look_up(row: dict[str, str], path: str | None) -> ImageFile:
        file = ImageFile(row["id"].removeprefix(f"{source}/"), (), unit.path, kept=row["kept"])
        if not path or "\0" in path:
            return file._replace(problem="the cell holds no path")
        path = path.removeprefix("file://")
        if "://" in path and not is_remote(path):
            return file._replace(location=path, problem="only paths and s3:// URIs are read")
        location = path if is_remote(path) else posixpath.join(folder, path)
        try:
            return file._replace(location=location, stamp=files_at(location).stamp(location))
        except PermissionError:
            return file._replace(location=location, problem=PERMISSION_DENIED)

    rows, paths = (
        unit.rows().select(["id", "kept"]).to_pylist(),
        unit.cells(unit.column).to_pylist(),
    )
    if not (is_remote(folder) or any(path and is_remote(path) for path in paths)):
        return list(map(look_up, rows, paths))
    with ThreadPoolExecutor(LOOKUP_THREADS) as threads:
        return list(threads.map(look_up, rows, paths))
