"""What is mere chance: a generator's state beyond its seed, and a network's unseeded weights.

`RandomState` and `random.Random` keep no seed, but each step of their Mersenne Twister can be
undone (Matsumoto and Nishimura, 1998), back to a state that shows how it was seeded.
"""

import math
import random
import sys
from collections.abc import Iterator
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_TWISTS = 5000  # of 624 numbers each
MOST_DRAWS = 3 * 10**7  # of PyTorch's, among which a network's weights are looked for
_WORD, _BINS = 2**32, 2**17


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


def without_chance(weights: dict[str, Any]) -> dict[str, Any]:
    """A network's tensors, with only the shape of those that an unseeded PyTorch has drawn.

    Such a process still knows the seed that it picked, so its draws can be made again. Weights
    that were loaded or trained are not among them.
    """
    torch = sys.modules["torch"]
    if torch.initial_seed() < _WORD:  # as a seed that a person gives is
        return weights
    tensors = {k: v for k, v in weights.items() if torch.is_tensor(v) and v.dtype == torch.float32}
    count = min(10 * sum(one.numel() for one in tensors.values()) + 10**6, MOST_DRAWS)
    generator = torch.Generator().manual_seed(torch.initial_seed())
    draws = torch.rand(count, generator=generator).numpy()
    starts = {k: v.detach().flatten()[:16].cpu().double().numpy() for k, v in tensors.items()}
    drawn = set(_among({k: v for k, v in starts.items() if len(set(v[:4])) == 4}, draws))
    # A few numbers match anywhere, so a small bias goes by the weights of its layer.
    layers = {name.rpartition(".")[0] for name in drawn}
    drawn |= {k for k in starts if len(starts[k]) < 4 and k.rpartition(".")[0] in layers}
    return {k: tuple(v.shape) if k in drawn else v for k, v in weights.items()}


def _among(starts: dict[str, NDArray[np.float64]], draws: NDArray[np.float32]) -> Iterator[str]:
    """The tensors that begin with successive draws, made uniform or normal at any scale."""
    sizes = abs(draws[:-15] - np.float32(0.5)) + np.float32(1e-12)
    shares = {k: abs(v[0]) / abs(v[:2]).sum() for k, v in starts.items()}
    for name, at in _places(sizes[:-1] / (sizes[:-1] + sizes[1:]), shares):
        unit = starts[name] / abs(starts[name]).max()
        found = draws[at[:, None] + np.arange(len(unit))] - 0.5
        if (abs(found - abs(found).max(axis=1)[:, None] * unit) < 1e-6).all(axis=1).any():
            yield name
    # Box and Muller's angles come from the second half of each 16 draws.
    angles = {k: np.arctan2(v[8:], v[:8]) / math.tau % 1 for k, v in starts.items() if len(v) == 16}
    for name, at in _places(draws[:-8], {k: v[0] for k, v in angles.items()}):
        if (abs(draws[at[:, None] + np.arange(8)] - angles[name]) < 1e-4).all(axis=1).any():
            yield name


def _places(keys: NDArray[Any], wanted: dict[str, Any]) -> Iterator[tuple[str, NDArray[np.intp]]]:
    """Where the keys, in [0, 1], come near each wanted value. One pass serves them all."""
    bins = {name: int(value * _BINS) for name, value in wanted.items() if 0 <= value <= 1}
    marked, binned = np.zeros(_BINS + 2, bool), (keys * _BINS).astype(np.int32)
    marked[[one + step for one in bins.values() for step in (-1, 0, 1)]] = True
    at = np.flatnonzero(marked[binned])
    found = binned[at]
    return ((name, at[abs(found - one) <= 1]) for name, one in bins.items())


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
