"""An ordinary script that knows nothing of doe. It fits a line and prints its held-out loss."""

import argparse
import random
from statistics import fmean

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.01)
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--center", action="store_true")
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

rng = random.Random(args.seed)
points = [(x := rng.uniform(0, 2), 3 * x - 4 + rng.gauss(0, 0.5)) for _ in range(400)]
shift = fmean(x for x, _ in points[:200]) if args.center else 0.0
points = [(x - shift, y) for x, y in points]
training, held_out = points[:200], points[200:]

slope = offset = 0.0
for epoch in range(1, args.epochs + 1):
    errors = [(x, slope * x + offset - y) for x, y in training]
    slope -= args.lr * fmean(2 * error * x for x, error in errors)
    offset -= args.lr * fmean(2 * error for _, error in errors)
    loss = fmean((slope * x + offset - y) ** 2 for x, y in held_out)
    print(f"epoch {epoch}: loss={loss:.6f}")
