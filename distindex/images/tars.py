"""WebDataset tars, where the members of one sample share their name up to its first dot."""

import json
import logging
import re
import tarfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from posixpath import dirname, join, normpath
from typing import Any

from ..errors import DistindexError
from ..storage.files import Stamp, files_at, is_hidden
from .files import FileUnit, ImageFile, file_units, is_image
from .records import kept_text
from .repeats import repeated

MOST_SIDECAR_BYTES = 1 << 20
log = logging.getLogger(__name__)


def tar_images(
    root: str, name: str, stamp: Stamp, keep: Sequence[str], optional: bool
) -> list[ImageFile]:
    """From the headers. Each is named by the tar and its member."""
    path, samples = f"{root}/{name}", defaultdict(list)
    try:
        with files_at(path).open(path) as file, tarfile.open(fileobj=file, mode="r:") as tar:
            for member in _with_links_followed(tar.getmembers()):
                if not any(map(is_hidden, member.name.split("/"))):
                    samples[_sample_key(member.name)].append(member)
            file.seek(tar.offset)
            if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError("it is cut off or damaged")
            kept = {key: _kept(tar, members, keep) for key, members in samples.items() if keep}
    except tarfile.TarError as error:
        if optional and not any(is_image(one.name) for some in samples.values() for one in some):
            log.warning("Passing over %s, which is not a readable tar.", path)
            return []
        raise DistindexError(
            f"{path} is not a whole, uncompressed tar ({error}). Replace or remove it and run "
            "again."
        ) from error
    files = []
    for key, members in samples.items():
        images = [member for member in members if is_image(member.name)]
        problem = None if images else "the sample has no image"
        files += [
            ImageFile(
                f"{name}/{one.name}",
                (one.size, *stamp),
                path,
                one.offset_data,
                kept.get(key),
                problem,
            )
            for one in images or members[:1]
        ]
    return [] if all(file.problem for file in files) else files


def keys_repeat(units: Sequence[FileUnit]) -> bool:
    return bool(repeated(lambda: ([file.name for file in _renamed(unit)] for unit in units)))


def by_sample_keys(units: Sequence[FileUnit]) -> list[FileUnit]:
    """The same images, named as WebDataset names them."""
    return file_units(
        units[0].source, units[0].root, (file for unit in units for file in _renamed(unit))
    )


def _renamed(unit: FileUnit) -> list[ImageFile]:
    return [
        file._replace(name=_sample_key(file.name[len(file.location or "") - len(unit.root) :]))
        for file in unit.files()
    ]


def _with_links_followed(members: Sequence[tarfile.TarInfo]) -> Iterator[tarfile.TarInfo]:
    """A link that leads to no file of the tar stays, as an empty file."""
    files = {normpath(member.name): member for member in members if member.isfile()}
    for member in members:
        if member.isfile() or member.islnk() or member.issym():
            target = (
                join(dirname(member.name), member.linkname) if member.issym() else member.linkname
            )
            found = copy(
                member if member.isfile() else files.get(normpath(target), tarfile.TarInfo())
            )
            found.name = normpath(member.name).lstrip("/")
            yield found


def _sample_key(member: str) -> str:
    return re.sub(r"\.[^/]*$", "", member)


def _kept(
    tar: tarfile.TarFile, members: Sequence[tarfile.TarInfo], keep: Sequence[str]
) -> str | None:
    """A sample's columns are the keys of its .json, and its other members by their extensions."""
    values: dict[str, Any] = {}
    for member in members:
        extension = member.name.removeprefix(_sample_key(member.name) + ".")
        wanted = extension in ("json", *keep) and member.size < MOST_SIDECAR_BYTES
        if wanted and (file := tar.extractfile(member)):
            text = file.read().decode("utf-8-sig", "replace").strip()
            with suppress(ValueError, TypeError):  # a broken sidecar leaves its columns null
                values |= json.loads(text) if extension == "json" else {extension: text}
    return kept_text({name: values[name] for name in keep if name in values})
