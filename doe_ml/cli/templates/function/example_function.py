"""Fits a line to noisy points by gradient descent. Put your own training in its place."""

import random
from statistics import fmean


def train(lr: float, optimizer: str, epochs: int, seed: int, beta: float = 0.0) -> dict[str, float]:
    """Takes the settings and the seed, and returns a number or a mapping of metrics."""
    rng = random.Random(seed)
    points = [(x := rng.uniform(-1, 1), 3 * x + rng.gauss(0, 0.5)) for _ in range(400)]
    training, held_out = points[:200], points[200:]
    slope = step = 0.0
    for _ in range(epochs):
        gradient = fmean(2 * (slope * x - y) * x for x, y in training)
        step = beta * step + gradient if optimizer == "momentum" else gradient
        slope -= lr * step
    return {"loss": fmean((slope * x - y) ** 2 for x, y in held_out), "slope": slope}
