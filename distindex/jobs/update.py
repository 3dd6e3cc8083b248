"""What `add` and `remove` share: their result, and the commit that ends them."""

from datetime import UTC, datetime
from typing import Any

from ..storage.commits import clear_up, commit
from ..storage.layout import Layout
from ..storage.manifest import FORMAT, Manifest
from .indexing import with_current_indexes
from .info import IndexInfo, summarise
from .workspace import Workspace


class Update(IndexInfo):
    """The index after a change, and how many images the change concerned."""

    added: int = 0
    replaced: int = 0
    removed: int = 0
    unchanged: int = 0
    unreadable: int = 0
    left_out: int = 0  # because they were removed before

    @classmethod
    def of(cls, manifest: Manifest, **counts: int) -> "Update":
        return cls.model_validate(dict(summarise(manifest)) | counts)


def commit_update(work: Workspace, layout: Layout, **changes: Any) -> Manifest:
    manifest = layout.settled(work.crew.spread)
    state = {
        "format": FORMAT,
        "number": manifest.number + 1,
        "committed": datetime.now(UTC),
        "updated": True,
    }
    manifest = with_current_indexes(work, manifest.model_copy(update=state | changes))
    commit(work.store, manifest)
    clear_up(work.store)
    return manifest
