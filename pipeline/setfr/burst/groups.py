"""Quickshift++ (Jiang, Jang and Kpotufe, ICML 2018) on a stack of templates at once.

A face's density is r⁻ᵈ, with r the distance to its k-th neighbour. That overflows at d = 512, so
radii are compared instead. A stack is handled as one graph whose nodes are numbered row by row.
"""

import numpy as np
from numpy.typing import ArrayLike

from setfr.burst.arrays import Floats, Ints, as_unit_rows
from setfr.errors import InputError

BLOCK_ROWS = 512  # rows of the distance matrix held at a time


def quickshift(features: ArrayLike, k: int = 8, beta: float = 0.3) -> Ints:
    """A group per row: `(..., n, d)` to `(..., n)`, numbered from 0 in order of first appearance.

    Rows are scaled to unit length. `k` counts the face itself, and n ≤ k gives one group. Density
    may dip by the share `beta` within one group's core. Exact duplicates share a group, and the
    grouping does not depend on the order of the rows.
    """
    if not isinstance(k, int | np.integer) or k < 2:
        raise InputError(f"k is {k!r}. It counts the face itself, so give a whole number of 2 or more.")
    if not 0 <= beta < 1:
        raise InputError(f"beta is {beta}. Give a number from 0 up to, but not including, 1.")
    rows = as_unit_rows(features)
    count, dim = rows.shape[-2:]
    if count <= k or rows.size == 0:
        return np.zeros(rows.shape[:-1], np.int32)

    faces, order, original = _sorted_by_content(rows.reshape(-1, count, dim).astype(np.float32))
    neighbours, distances = _nearest(faces, k)
    radius = distances.max(axis=1)[original]
    rank = np.argsort(np.argsort(radius, kind="stable"))  # 0 is the densest
    slack = (1 - beta) ** (-2 / dim)  # radii are squared
    mode = _cores(*_mutual_edges(neighbours, original), radius, rank, slack)
    parent = _climb(faces, neighbours, distances, rank, mode)[original]
    while not np.array_equal(higher := parent[parent], parent):
        parent = higher

    root = np.empty_like(parent)
    root[order] = parent
    return _numbered(root, count).reshape(rows.shape[:-1])


def _sorted_by_content(faces: Floats) -> tuple[Floats, Ints, Ints]:
    """Each template's rows in an order that their bytes decide, so that ties always break alike.

    Returns the sorted stack, each node's row before sorting, and each node's first exact copy.
    """
    templates, count, dim = faces.shape
    as_bytes = np.dtype(f"S{faces.itemsize * dim}")
    faces = np.ascontiguousarray(faces)
    within = np.argsort(faces.view(as_bytes)[..., 0], axis=1)
    order = (within + count * np.arange(templates)[:, None]).ravel()
    flat = faces.reshape(-1, dim)[order]

    nodes = np.arange(len(flat))
    maybe = np.flatnonzero((flat[:, 0] == np.roll(flat[:, 0], 1)) & (nodes % count > 0))
    nodes[maybe[(flat[maybe] == flat[maybe - 1]).all(axis=1)]] = 0
    return flat.reshape(faces.shape), order, np.maximum.accumulate(nodes)


def _nearest(faces: Floats, k: int) -> tuple[Ints, Floats]:
    """Each node's k nearest nodes and their squared distances, both `(nodes, k)` and unsorted."""
    templates, count, _ = faces.shape
    neighbours = np.empty((templates, count, k), np.intp)
    cosines = np.empty((templates, count, k))
    for start in range(0, count, BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        similarity = faces[:, block] @ faces.swapaxes(1, 2)
        neighbours[:, block] = np.argpartition(similarity, count - k, axis=2)[..., -k:]
        cosines[:, block] = np.take_along_axis(similarity, neighbours[:, block], axis=2)
    neighbours += count * np.arange(templates)[:, None, None]
    return neighbours.reshape(-1, k), np.maximum(2 - 2 * cosines, 0).reshape(-1, k)


def _mutual_edges(neighbours: Ints, original: Ints) -> tuple[Ints, Ints]:
    """Both directions of each edge between mutual neighbours, or between a copy and its original."""
    size, k = neighbours.shape
    tails, heads = np.repeat(np.arange(size), k), neighbours.ravel()
    pairs = np.sort(np.minimum(tails, heads) * size + np.maximum(tails, heads))
    low, high = np.divmod(pairs[1:][pairs[1:] == pairs[:-1]], size)
    copies = np.flatnonzero(original != np.arange(size))
    low, high = np.concatenate([low, original[copies]]), np.concatenate([high, copies])
    return np.concatenate([low, high]), np.concatenate([high, low])


def _cores(tails: Ints, heads: Ints, radius: Floats, rank: Ints, slack: float) -> Ints:
    """For each node in a cluster core, the core's densest node; -1 for the others.

    A node founds a core when no denser node can be reached from it through nodes whose radius is
    within `slack` times its own. All nodes spread their rank that far at once, the denser winning.
    A node that is overrun, or that stops at a denser one's territory, founds nothing.
    """
    by_rank = np.argsort(rank)
    reach = radius[by_rank] * slack
    owner, head_radius = rank.copy(), radius[heads]
    while True:
        offer, held = owner[tails], owner[heads]
        passable = head_radius <= reach[offer]
        wins = passable & (offer < held)
        if not wins.any():
            break
        np.minimum.at(owner, heads[wins], offer[wins])
    founds = (owner == rank)[by_rank]
    founds[offer[passable & (held < offer)]] = False
    return np.where(founds[owner], by_rank[owner], -1)


def _climb(faces: Floats, neighbours: Ints, distances: Floats, rank: Ints, mode: Ints) -> Ints:
    """Each node's parent: its core's densest node, or else the nearest denser node."""
    to_denser = np.where(rank[neighbours] < rank[:, None], distances, np.inf)
    nearest = neighbours[np.arange(len(rank)), to_denser.argmin(axis=1)]
    parent = np.where(mode >= 0, mode, nearest)
    count = faces.shape[1]
    for node in np.flatnonzero((mode < 0) & np.isinf(to_denser.min(axis=1))):  # none among its k
        template, row = divmod(int(node), count)
        first = template * count
        denser = rank[first : first + count] < rank[node]
        parent[node] = first + np.where(denser, faces[template] @ faces[template, row], -np.inf).argmax()
    return parent


def _numbered(root: Ints, count: int) -> Ints:
    """Labels renumbered 0, 1, ... by first appearance within each run of `count` nodes."""
    nodes = np.arange(len(root))
    first = np.full(len(root), len(root))
    np.minimum.at(first, root, nodes)
    number = np.cumsum((first[root] == nodes).reshape(-1, count), axis=1).ravel() - 1
    return np.asarray(number[first[root]], np.int32)
