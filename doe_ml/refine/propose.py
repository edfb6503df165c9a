import copy
import numpy as np
from scipy.special import ndtr

from doe_ml.refine.kriging import P
from doe_ml.refine.search import best_point


def expected_gain(mean, sd):
    t = mean / sd
    return sd * np.maximum(t * ndtr(t) + np.exp(-t * t / 2) / np.sqrt(2 * np.pi), 0)


def standing(model, coded):
    mu, sd = model.predict(coded)
    return mu.mean(0) - P["lcb"] * np.sqrt((sd**2).mean(0) + mu.var(0))


def propose(region, model, ev, count, left, rng):
    tried, hope = ev.coded, 0.0
    for i in range(count):
        mu, _ = model.predict(tried)
        best = mu.max(1, keepdims=True)
        anchors = tried[np.argsort(-mu.mean(0))[: P["top"]]]
        explore = P["explore"] * (P["end"] + (1 - P["end"]) * min((left - i - 1) / 10, 1))

        def rule(x):
            m, s = model.predict(x)
            v = expected_gain(m - best - P["xi"], s * explore)
            if P["aei"]:
                v = v * (1 - np.sqrt(model.noise / (model.noise + s * s))) ** P["aei"]
            v = v.mean(0) + 1e-12 * m.mean(0)
            if P["tr"]:
                v = v * np.exp(-P["tr"] * region.distances(x, anchors[:1])[:, 0] / len(region.free))
            if P["edge"]:
                v = v * np.exp(-P["edge"] * np.nansum(x[:, region.numeric] ** 4, axis=1))
            return v

        point = best_point(region, rule, anchors, tried, rng)
        if point is None:
            break
        tried = np.vstack([tried, point])
        if i == 0:
            m, s = model.predict(point)
            hope = float(expected_gain(m - best, s).mean() * model.slope)
        if i + 1 < count:
            model = copy.copy(model)
            model.members = [list(m) for m in model.members]
            model.believe(point)
    return tried[len(ev.coded) :], hope


def spread_out(region, tried, count, rng):
    points = tried
    for _ in range(count):

        def rule(x):
            return region.distances(x, points).min(axis=1, initial=1e9)

        point = best_point(region, rule, points[:0], points, rng)
        if point is None:
            break
        points = np.vstack([points, point])
    return points[len(tried) :]
