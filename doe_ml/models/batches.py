"""Which rows each training step sees. A plan yields rounds, and validation follows each round.

A round is an array (steps, batch) of row numbers, where FILLER pads a short batch.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

FILLER = -1

Round = NDArray[np.int32]


def capacity(rows: int) -> int:
    """Round up to a power of two, so that padded arrays share compiled code."""
    return 1 << (rows - 1).bit_length()


@dataclass(frozen=True)
class Epochs:
    """A round is one pass over reshuffled rows. The short last batch is kept."""

    count: int
    batch: int

    def steps(self, rows: int) -> int:
        return self.count * -(-rows // self.batch)

    def rounds(self, rows: int, random: np.random.Generator) -> Iterator[Round]:
        batch = min(self.batch, capacity(rows))
        for _ in range(self.count):
            order = random.permutation(rows).astype(np.int32)
            yield np.pad(order, (0, -rows % batch), constant_values=FILLER).reshape(-1, batch)


@dataclass(frozen=True)
class Steps:
    """A number of full batches, cut from one reshuffled pass after another, so never padded.

    With `batch=None`, each step sees every row, in order.
    """

    count: int
    batch: int | None
    per_round: int = 100

    def steps(self, rows: int) -> int:
        return self.count

    def rounds(self, rows: int, random: np.random.Generator) -> Iterator[Round]:
        every_row, waiting = np.arange(rows, dtype=np.int32), np.empty(0, np.int32)
        for done in range(0, self.count, self.per_round):
            steps = min(self.per_round, self.count - done)
            if self.batch is None:
                yield np.tile(every_row, (steps, 1))
                continue
            needed = steps * self.batch
            passes = np.tile(every_row, (max(0, -((len(waiting) - needed) // rows)), 1))
            waiting = np.concatenate([waiting, random.permuted(passes, axis=1).ravel()])
            yield waiting[:needed].reshape(steps, self.batch)
            waiting = waiting[needed:]
