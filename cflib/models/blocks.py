"""The orders in which gradient descent meets the ratings."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cflib.data.grouping import Groups, group_rows, lay_out
from cflib.data.ratings import Ratings
from cflib.runtime.kernel import F32, I32, I64, MutF32, MutI32, MutI64, kernel
from cflib.runtime.parallel import balanced_spans, run, spans
from cflib.runtime.streams import random_below, stream_key

MIN_BLOCK = 50_000  # ratings; a smaller block is not worth waking a thread for
# A row that meets only one block's ratings for long is fitted to that block. On Jester's 100
# items, an 8 × 8 grid raised the RMSE from 4.06 to 4.13.
MIN_BAND = 400  # users or items
MAX_VISITS = 100  # ratings for the average user or item, before the next block's turn
ROWS_PER_TASK = 1 << 19


class Blocks(NamedTuple):
    """Ratings shuffled into a grid of user × item blocks, so that threads never share a row.

    Block (p, q) is the slice from `offsets[p * side + q]` to the next offset.
    """

    side: int
    laps: int  # an epoch goes round the grid this often, with a part of each block
    offsets: I64
    users: I32
    items: I32
    values: F32

    def diagonals(self) -> list[list[tuple[int, int]]]:
        """Rounds of (start, stop). The blocks of one round share no user and no item."""
        side = self.side
        marks = np.linspace(self.offsets[:-1], self.offsets[1:], self.laps + 1).astype(int).tolist()
        rounds = [[p * side + (p + shift) % side for p in range(side)] for shift in range(side)]
        return [
            [(starts[block], stops[block]) for block in diagonal]
            for starts, stops in pairwise(marks)
            for diagonal in rounds
        ]

    def predecessors(self) -> list[list[int]]:
        """For each block of `diagonals`, counted through: the last ones with its users or items.

        Waiting for just these gives the same result as waiting for the whole round before.
        """
        side = self.side
        return [
            [before + p, before + (p + 1) % side] if before >= 0 else []
            for before in range(-side, (self.laps * side - 1) * side, side)
            for p in range(side)
        ]


def shuffle_into_blocks(train: Ratings, seed: int) -> Blocks:
    """The grid depends on the data and the seed alone, never on the number of threads."""
    side, rows = 1, min(map(np.count_nonzero, (train.user_counts, train.item_counts)))
    while (2 * side) ** 2 * MIN_BLOCK <= len(train) and 2 * side * MIN_BAND <= rows:
        side *= 2
    turn = max(MIN_BLOCK, MAX_VISITS * rows / side)
    laps = max(1, round(len(train) / side**2 / turn))
    bands = (side * _bands(train.user_counts, side), _bands(train.item_counts, side))
    pieces = [
        (train.users[start:stop], train.items[start:stop], train.values[start:stop], *bands)
        for start, stop in spans(len(train), ROWS_PER_TASK)
    ]
    counts = np.zeros((len(pieces), side * side), np.int64)
    run(_count, [(*piece, row) for piece, row in zip(pieces, counts, strict=True)])
    offsets, cursors = lay_out(counts)
    columns = np.empty_like(train.users), np.empty_like(train.items), np.empty_like(train.values)
    run(_place, [(*piece, row, *columns) for piece, row in zip(pieces, cursors, strict=True)])
    key = stream_key(seed)
    run(_shuffle, [(*columns, key, offsets[k : k + 2]) for k in range(side * side)])
    return Blocks(side, laps, offsets, *columns)


def shuffle_within_users(train: Ratings, seed: int) -> Groups:
    """Each user's ratings together, in an order that owes nothing to the file's."""
    offsets, order = group_rows(train.users, train.n_users)
    columns, key = (train.items[order], train.values[order]), stream_key(seed)
    tasks = [offsets[start : stop + 1] for start, stop in balanced_spans(offsets, ROWS_PER_TASK)]
    run(_shuffle, [(order, *columns, key, task) for task in tasks])
    return Groups(offsets, *columns)


def _bands(counts: I64, side: int) -> I32:
    """Cut codes into `side` runs that hold about equally many ratings."""
    return ((np.cumsum(counts) - counts) * side // (counts.sum() + 1)).astype(np.int32)


@kernel
def _count(
    users: I32, items: I32, values: F32, user_band: I32, item_band: I32, counts: MutI64
) -> None:
    for row in range(len(values)):
        counts[user_band[users[row]] + item_band[items[row]]] += 1


@kernel
def _place(
    users: I32,
    items: I32,
    values: F32,
    user_band: I32,
    item_band: I32,
    cursors: MutI64,
    placed_users: MutI32,
    placed_items: MutI32,
    placed_values: MutF32,
) -> None:
    for row in range(len(values)):
        block = user_band[users[row]] + item_band[items[row]]
        to = cursors[block]
        placed_users[to], placed_items[to], placed_values[to] = users[row], items[row], values[row]
        cursors[block] = to + 1


@kernel
def _shuffle(users: MutI32, items: MutI32, values: MutF32, key: int, offsets: I64) -> None:
    """Shuffle the rows between each offset and the next."""
    for group in range(len(offsets) - 1):
        start = offsets[group]
        for row in range(np.uint64(start), np.uint64(offsets[group + 1])):
            other = np.uint64(start + random_below(key, row, np.int64(row) - start + 1))
            users[row], users[other] = users[other], users[row]
            items[row], items[other] = items[other], items[row]
            values[row], values[other] = values[other], values[row]
