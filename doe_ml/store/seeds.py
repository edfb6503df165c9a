"""The seed of a random generator, whatever it has drawn since.

`RandomState` and `random.Random` keep no seed, but each step of their Mersenne Twister can be
undone (Matsumoto and Nishimura, 1998), back to a state that shows how it was seeded.
"""

import random
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_TWISTS = 5000  # of 624 numbers each
_WORD = 2**32


def generator_seed(value: Any) -> object:
    """None if it seeded itself, or has drawn more than three million numbers."""
    if isinstance(value, random.Random):
        return _first_seed(value.getstate()[1][:624])
    bits = getattr(value, "bit_generator", None) or getattr(value, "_bit_generator", None)
    entropy = getattr(getattr(bits, "seed_seq", None), "entropy", None)
    if isinstance(bits, np.random.MT19937) and entropy is None:
        return _first_seed(tuple(bits.state["state"]["key"].tolist()))
    # One that NumPy drew for itself has 128 bits.
    return int(entropy) if isinstance(entropy, Integral) and int(entropy) < 2**64 else None


@lru_cache(maxsize=64)
def _first_seed(words: tuple[int, ...]) -> object:
    """Numbers that stand for the seed, as each seed gives others."""
    state, start = np.array(words, np.uint32), [19650218]
    for i in range(1, 9):
        start.append((_mixed(start[-1], 1812433253) + i) % _WORD)
    for _ in range(MOST_TWISTS):
        s = state[:16].tolist()
        if all(s[i] == (_mixed(s[i - 1], 1812433253) + i) % _WORD for i in (2, 3)):  # NumPy's
            return s[1]
        # Python's adds the seed's words in turn to a fixed state, and then mixes once more.
        once = {i: (s[i] + i) % _WORD ^ _mixed(s[i - 1], 1566083941) for i in range(4, 9)}
        keys = [(once[i] - (start[i] ^ _mixed(once[i - 1], 1664525))) % _WORD for i in range(5, 9)]
        if keys[:2] == keys[2:]:
            return keys[:2]
        state = _untwisted(state)
    return None


def _mixed(word: int, factor: int) -> int:
    return (word ^ word >> 30) * factor % _WORD


def _untwisted(state: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """The state of 624 draws earlier."""
    # With both states in a row, x[i + 624] ^ x[i + 397] gives x[i]'s top and x[i + 1]'s rest.
    x = np.concatenate([np.zeros_like(state), state])
    for low, high in (398, 624), (172, 398), (0, 172):
        mixed = x[low + 623 : high + 624] ^ x[low + 396 : high + 397]
        odd = mixed >> 31
        joined = (mixed ^ odd * np.uint32(0x9908B0DF)) << 1 | odd
        x[low:high] = joined[1:] & 0x80000000 | joined[:-1] & 0x7FFFFFFF
    return x[:624]
