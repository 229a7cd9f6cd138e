"""Tournament trees, which keep the least of their leaves' values at the root. Several can share an array."""

import numpy as np

from ..basics.arrays import Array
from ..basics.running import inlined
from .state import NODE, Tree

ROOT = 1


def leaves_for(count: int) -> int:
    return 1 << max(count - 1, 0).bit_length()


def empty_trees(leaves: int) -> Array:
    """Room for trees with so many leaves in all. Each takes two nodes for each leaf."""
    trees = np.zeros(2 * leaves, NODE)
    trees["value"] = np.inf
    return trees


@inlined
def set_value(trees: Tree, first: int, leaf: int, owner: int, value: float) -> None:
    """In the tree that starts at `first`, set the node `leaf`, which counts from that start."""
    # Unsigned indices need no check for negatives.
    one, start, node = np.uint64(1), np.uint64(first), np.uint64(leaf)
    if trees[start + node].value == value:
        return
    trees[start + node].value, trees[start + node].owner = value, owner
    while node > one:
        rival = trees[start + (node ^ one)]
        rival_value, rival_owner = rival.value, rival.owner
        owner = rival_owner if rival_value < value else owner
        value = min(value, rival_value)
        node >>= one
        trees[start + node].value, trees[start + node].owner = value, owner


@inlined
def set_own(tree: Tree, owner: int, value: float) -> None:
    """In an array that is one tree, with a leaf for each owner in turn."""
    set_value(tree, 0, len(tree) // 2 + owner, owner, value)
