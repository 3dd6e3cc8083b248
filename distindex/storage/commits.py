"""The life of an index folder: claiming it, reading and committing manifests, and clearing up."""

import json
import re
import time
from itertools import pairwise

from ..errors import DistindexError
from .blobs import DATA
from .files import Entry
from .manifest import FORMAT, Manifest
from .store import INDEX_MARKER, Store

MANIFESTS = "manifests"
WORK = "work"
GRACE_SECONDS = 24 * 3600  # how long a reader may go on with a superseded manifest

_MANIFEST = re.compile(rf"{MANIFESTS}/\d{{8}}\.json")
_OWN_FILE = re.compile(
    rf"({MANIFESTS}/\d{{8}}|{WORK}/[0-9a-f]{{32}}|{DATA}/[0-9a-f]{{64}})\.\w+(\.[0-9a-f]{{16}}\.partial)?"
)


def claim(store: Store) -> None:
    """Mark an empty folder as an index. A folder with other content is never written to."""
    names = [name for name, *_ in store.list("") if not name.startswith(".")]
    if INDEX_MARKER in names:
        return
    if foreign := [name for name in names if not name.startswith(INDEX_MARKER)]:
        raise DistindexError(
            f"{store.uri} is not an index and holds other files, such as {min(foreign)}. Give a "
            "new or empty folder."
        )
    store.create(INDEX_MARKER, b"This folder is a distindex index. Move or copy it as a whole.\n")


def latest_manifest(store: Store) -> Manifest | None:
    names = _manifests(store)
    return _read(store, max(names)) if names else None


def latest_version(store: Store) -> Entry | None:
    """Changes with each commit, and also if the index is deleted and built again."""
    return max(
        (entry for entry in store.list(MANIFESTS) if _MANIFEST.fullmatch(entry.name)), default=None
    )


def open_manifest(store: Store) -> Manifest:
    if manifest := latest_manifest(store):
        return manifest
    if store.is_index:
        raise DistindexError(
            f"The build of {store.uri} has not finished. Run it again to continue."
        )
    raise DistindexError(f"There is no index at {store.uri}. Make one with 'distindex build'.")


def commit(store: Store, manifest: Manifest) -> None:
    name, content = f"{MANIFESTS}/{manifest.number:08d}.json", manifest.model_dump_json(indent=1)
    overtaken = max(_manifests(store), default="") >= name  # its number may be free again by now
    if overtaken or not store.create(name, content.encode()):
        raise DistindexError(
            f"Another command changed {store.uri} meanwhile, and its result stands. Run this one "
            "again."
        )


def clear_up(store: Store, now: float | None = None) -> None:
    """Delete work files from before the last commit, and files unused for the grace period."""
    cutoff = (now or time.time()) - GRACE_SECONDS
    written = {entry.name: entry.written for entry in _own_files(store)}
    manifests = sorted(filter(_MANIFEST.fullmatch, written))
    expired = {old for old, new in pairwise(manifests) if written[new] < cutoff}
    needed = set(manifests) - expired
    doomed = {
        name
        for name in written.keys() - needed
        if written[name] < cutoff
        or (name.startswith(WORK) and written[name] <= written[manifests[-1]])
    }
    for name in sorted(needed):
        if any(one.startswith(DATA) for one in doomed):  # else many manifests need not be read
            doomed -= {blob.name for blob in _read(store, name).blobs()}
    for name in sorted(doomed, reverse=True):  # names before the data they name
        store.delete(name)


def _own_files(store: Store) -> list[Entry]:
    entries = (entry for folder in (MANIFESTS, WORK, DATA) for entry in store.list(folder))
    return [entry for entry in entries if _OWN_FILE.fullmatch(entry.name)]


def _manifests(store: Store) -> list[str]:
    return [name for name, *_ in store.list(MANIFESTS) if _MANIFEST.fullmatch(name)]


def _read(store: Store, name: str) -> Manifest:
    try:
        content = json.loads(store.read(name))
        if content["format"] > FORMAT:
            raise DistindexError(
                f"{store.uri} has format version {content['format']}, and this distindex reads up "
                f"to {FORMAT}. Upgrade distindex."
            )
        return Manifest.model_validate(content)
    except (ValueError, KeyError, TypeError) as error:
        raise DistindexError(
            f"{name} in {store.uri} is damaged. Restore it from a copy, or build the index in a "
            "new folder."
        ) from error
