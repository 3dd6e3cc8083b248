"""Fusion and re-ranking on small cases that can be worked out by hand, and on any shard count."""

import numpy as np
import pytest

from distindex.config import Config
from distindex.search.fusion import curve_areas
from distindex.search.graph_order import by_density, by_pagerank
from distindex.search.rerankers import depth_for, run_chain
from distindex.search.stages import Search
from tests.helpers import group_of, manifest_of, unit_rows


def at_angles(*degrees):
    return np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], 1).astype(
        np.float16
    )


def hits(
    store,
    ids,
    channels,
    queries,
    chain=(),
    k=99,
    shards=1,
    references=None,
    inliers=None,
    weights=None,
    **settings,
):
    config = Config(
        channels={name: {"weight": (weights or {}).get(name, 1)} for name in channels}, **settings
    )
    group = group_of(store, manifest_of(store, list(ids), channels, shards))

    def count_inliers(images, candidates):
        return [[inliers(row["id"]) for row in rows] for rows in candidates]

    search = Search(
        group, config, references, count_inliers, queries, list, depth_for(chain, config, k)
    )
    return [dict(row) for row in run_chain(search, chain).head.hits(k)]


def test_concatenation_is_the_weighted_mean_of_cosines(store):
    channels = {"conv1": at_angles(0, 60), "conv2": at_angles(90, 0)}
    [found] = hits(
        store, "ab", channels, dict.fromkeys(channels, at_angles(0)), weights={"conv1": 4}
    )
    assert found == pytest.approx({"a": 0.8 * 1 + 0.2 * 0, "b": 0.8 * 0.5 + 0.2 * 1}, abs=1e-3)


def test_a_curve_loses_only_its_nearest_references():
    references = np.vstack([np.tile([0.5, 0.4, 0.3], (10, 1)), np.tile([-1, -1, -1], (30, 1))])
    curves = np.array([[0.9, 0.5, 0.3], [0.5, 0.4, 0.3]])
    assert curve_areas(curves[:1], references) == pytest.approx([1 + 0.25 + 0])
    assert curve_areas(curves[1:] * 0, references * 0) == [3]


def test_adaptive_fusion_trusts_the_channel_with_the_steep_curve(store):
    cosines = {"conv1": [1, 0.9, 0.1, 0.1, 0.1], "conv2": [1, 0, 0.8, 0.8, 0.6]}
    channels = {name: at_angles(*np.degrees(np.arccos(values))) for name, values in cosines.items()}
    references = dict.fromkeys(channels, np.zeros((10, 400)))
    queries = dict.fromkeys(channels, at_angles(0))
    [found] = hits(
        store, "qabcd", channels, queries, references=references, fusion={"rule": "adaptive"}
    )
    # Without q itself, the curves scale to (1, 0, 0, 0) and (1, 1, 0.75, 0).
    first = (1 / 1) / (1 / 1 + 1 / 2.75)
    expected = ((1 + np.array(cosines["conv1"])) / 2) ** first * (
        (1 + np.array(cosines["conv2"])) / 2
    ) ** (1 - first)
    assert list(found) == list("qabcd")
    assert list(found.values()) == pytest.approx(expected, abs=1e-3)


def test_query_expansion_moves_the_query_towards_its_neighbours(store):
    channels, query = {"conv1": at_angles(20, 30, -40, 50)}, {"conv1": at_angles(0)}
    assert list(hits(store, "abcd", channels, query)[0]) == list("abcd")
    [found] = hits(store, "abcd", channels, query, ["qe"], qe={"neighbours": 2, "alpha": 3})
    pull = sum(np.cos(angle) ** 3 * np.exp(1j * angle) for angle in np.radians([0, 20, 30]))
    assert list(found) == list("abdc")
    assert found["d"] == pytest.approx(np.cos(np.radians(50) - np.angle(pull)), abs=1e-3)


@pytest.mark.parametrize("ranking", ["density", "pagerank"])
@pytest.mark.parametrize("indexed", [False, True])
def test_the_graph_prefers_reciprocal_neighbours_to_a_nearer_crowd(store, ranking, indexed):
    """x is nearest to the query, but its own neighbours are y and z. a and b point back."""
    angles = {"x": -10, "y": -13, "z": -15, "a": 11, "b": 20} | ({"q": 0} if indexed else {})
    arguments = store, angles, {"conv1": at_angles(*angles.values())}, {"conv1": at_angles(0)}
    [plain], [found] = (
        hits(*arguments),
        hits(*arguments, ["graph"], graph={"neighbours": 3, "ranking": ranking}),
    )
    assert list(plain)[indexed:] == list("xayzb")
    assert list(found) == list("q" * indexed + "abxyz")
    assert list(found.values()) == list(plain.values())


def test_graph_orders():
    edges = {(0, 1): 0.5, (0, 2): 0.4, (0, 3): 0.3, (1, 3): 0.2}
    graph = {node: {} for node in range(4)}
    for (node, other), weight in edges.items():
        graph[node][other] = graph[other][node] = weight
    assert by_density(graph, 0, [1, 2, 3]) == [1, 3, 2]
    visits = np.eye(4)[0]
    for _ in range(200):
        steps = [
            sum(visits[node] * graph[node].get(to, 0) / sum(graph[node].values()) for node in graph)
            for to in graph
        ]
        visits = 0.15 * np.eye(4)[0] + 0.85 * np.array(steps)
    assert by_pagerank(graph, 0, [1, 2, 3]) == sorted([1, 2, 3], key=lambda node: -visits[node])


def test_the_geometric_bonus_is_clipped_and_only_for_the_shortlist(store):
    inliers = {"a": 8, "b": None, "c": 13, "d": 500, "e": 500}
    arguments = store, inliers, {"conv1": at_angles(5, 10, 20, 80, 85)}, {"conv1": at_angles(0)}
    [before], [after] = (
        hits(*arguments),
        hits(*arguments, ["geometric"], inliers=inliers.get, geometric={"shortlist": 4}),
    )
    assert list(after) == list("cabde")
    assert [after[name] - before[name] for name in "abcde"] == pytest.approx([0, 0, 0.1, 0.6, 0])


@pytest.mark.parametrize("rule", ["concatenation", "adaptive"])
@pytest.mark.parametrize(
    "chain", [[], ["qe"], ["graph"], ["geometric"], ["graph", "qe", "geometric"]]
)
@pytest.mark.parametrize("count", [1, 2, 600])
def test_one_and_four_shards_and_any_k_give_the_same_ranking(store, rule, chain, count):
    random = np.random.default_rng(count)
    channels = {"conv1": unit_rows(random, count, 6), "conv2": unit_rows(random, count, 16)}
    channels["conv2"][5::7], channels["conv1"][4::9] = 0, channels["conv1"][0]
    queries = {
        name: np.vstack([values[:6], unit_rows(random, 3, values.shape[1])])
        for name, values in channels.items()
    }
    options = {
        "references": dict.fromkeys(channels, -np.sort(-random.random((50, 400)))),
        "inliers": lambda name: int(name) % 20,
        "fusion": {"rule": rule},
    }
    ids = [str(number) for number in random.permutation(count)]
    one, four, short = (
        [
            list(row.items())
            for row in hits(store, ids, channels, queries, chain, k, shards, **options)
        ]
        for k, shards in ((40, 1), (40, 4), (3, 4))
    )
    assert one == four
    assert short == [row[:3] for row in one]
    assert len(one[0]) == min(count, 40)
