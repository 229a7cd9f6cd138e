"""A tournament tree with a value for each Mac. The least is always at its root."""

import numpy as np

from ..basics.arrays import Array
from ..basics.running import inlined
from .state import NODE, Tree

ROOT = 1


def empty_tree(macs: int) -> Array:
    leaves = 1 << (macs - 1).bit_length()
    tree = np.zeros(2 * leaves, NODE)
    tree["value"], tree["mac"] = np.inf, np.arange(2 * leaves) % leaves
    return tree


@inlined
def value_of(tree: Tree, mac: int) -> float:
    return tree[len(tree) // 2 + mac].value


@inlined
def set_value(tree: Tree, mac: int, value: float) -> None:
    one = np.uint64(1)  # unsigned positions need no check for counting from the end
    node = np.uint64(len(tree) // 2 + mac)
    if tree[node].value == value:
        return
    tree[node].value = value
    while node > one:
        rival_value, rival = tree[node ^ one].value, tree[node ^ one].mac
        mac = rival if rival_value < value else mac
        value = min(value, rival_value)
        node >>= one
        tree[node].value, tree[node].mac = value, mac
