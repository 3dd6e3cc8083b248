"""The re-rankers by name."""

from collections.abc import Sequence

from ..config import Config
from ..errors import DistindexError
from .geometric import verify
from .graph import rerank_by_graph
from .qe import expand
from .stages import Ranked, Search

RERANKERS = {"qe": expand, "graph": rerank_by_graph, "geometric": verify}


def check_names(names: str | Sequence[str]) -> list[str]:
    """The chain without `none`."""
    chain = [name for name in ([names] if isinstance(names, str) else names) if name != "none"]
    if unknown := [name for name in chain if name not in RERANKERS]:
        raise DistindexError(
            f"There is no re-ranker {unknown[0]!r}. Choose from none, {', '.join(RERANKERS)}."
        )
    return chain


def depth_for(chain: Sequence[str], config: Config, k: int) -> int:
    """How long a head the chain needs, for the first k not to depend on k."""
    needs = {"qe": config.qe.neighbours + 1, "graph": 1, "geometric": config.geometric.shortlist}
    return max([k, *(needs[name] for name in chain)])


def run_chain(search: Search, chain: Sequence[str]) -> Ranked:
    ranked = search.first_stage()
    for name in chain:
        ranked = RERANKERS[name](search, ranked)
    return ranked
