"""A shrunk quadratic surface with a kriged correction (experimental knobs in P)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri, dtrtri
from scipy.optimize import minimize

from doe_ml.designs.region import Region
from doe_ml.refine.evidence import Evidence

P = dict(
    w=0.0,
    w_dim=0.5,
    w_sd=0.8,
    cat=1.0,
    mat=-0.3,
    lin=-1.2,
    inter=-2.5,
    sq=-1.0,
    amp_sd=1.0,
    noise=-4.0,
    noise_sd=1.5,
    het=0.0,
    het_sd=1e-2,
    c=0.0,
    c_sd=1e-2,
    bend_sd=1e-2,
    bowl=0.0,
    offset=0.0,
    const=1.0,
    iters=12,
    aei=0.0,
    explore=1.0,
    end=1.0,
    lcb=0.5,
    nu=5,
    add=-9.0,
    glob=200,
    loc=200,
    stages=2,
    ens=1,
    ens_sd=0.5,
    tr=0.0,
    top=5,
    fail=0,
    xi=0.0,
    edge=0.0,
)
MOST_FITTED, MOST_KEPT = 120, 800


class Features:
    def __init__(self, region):
        self.region = region
        cols, levels, group = [], [], []
        for g, c in enumerate(region.free):
            f = region.space.factors[c]
            n = 1 if f.numeric else len(f.domain.levels)
            cols += [c] * n
            group += [g] * n
            levels += [np.nan] if f.numeric else list(range(n))
        self.cols, self.levels, self.group = (
            np.array(cols),
            np.array(levels, float),
            np.array(group),
        )
        self.numeric = np.isnan(self.levels)
        self.share = 1 / np.bincount(self.group)[self.group]
        self.k = len(region.free)
        self.m = int(self.numeric.sum())

    def __call__(self, coded):
        x = coded[:, self.cols]
        out = np.where(self.numeric, x, ((x == self.levels) - self.share) * P["cat"])
        out[np.isnan(x)] = 0
        return out


def prior(f):
    k, m = f.k, f.m
    mean = np.r_[
        np.full(k, P["w"] - P["w_dim"] * np.log(max(k, 1) / 2)),
        np.zeros(m),
        P["mat"],
        P["lin"],
        P["inter"],
        P["sq"],
        P["add"],
        P["noise"],
        P["het"],
        P["c"],
    ]
    sd = np.r_[
        np.full(k, P["w_sd"]),
        np.full(m, P["bend_sd"]),
        np.full(5, P["amp_sd"]),
        P["noise_sd"],
        P["het_sd"],
        P["c_sd"],
    ]
    return mean, sd


def warp(gap, c):
    t = np.log1p(gap / c)
    return t


class Model:
    def __init__(self, f, theta):
        self.f, self.theta = f, theta
        self.w = np.exp(theta[: f.k])[f.group]
        self.wn = self.w[f.numeric]
        self.bend = np.tanh(theta[f.k : f.k + f.m])
        self.amp = np.exp(theta[-8:-3])

    def embed(self, x):
        f = self.f
        xn = x[:, f.numeric]
        b = 0.5 * (1 - xn * xn)
        v = xn + self.bend * b
        u = x.copy()
        u[:, f.numeric] = v
        u *= self.w
        q = (v * v - 1 / 3) * 1.5
        cub = (2.5 * v * v - 1.5) * v
        return u, q * self.wn, cub * self.wn, v, b

    def kernel(self, A, B, parts=False):
        u, s, t = A[:3]
        u2, s2, t2 = B[:3]
        dot = u @ u2.T
        r = (u * u).sum(1)[:, None] + (u2 * u2).sum(1) - 2 * dot
        r = np.sqrt(P["nu"] * np.maximum(r, 0))
        e = np.exp(-r)
        mat = (1 + r + r * r / 3) * e if P["nu"] == 5 else (1 + r) * e
        a = self.amp
        sq, cu, d2 = s @ s2.T, t @ t2.T, dot * dot
        K = a[0] * mat + a[1] * dot + a[2] * d2 + a[3] * sq + a[4] * cu + P["const"]
        if parts:
            g = -5 / 6 * (1 + r) * e if P["nu"] == 5 else -1.5 * e
            return K, (mat, dot, d2, sq, cu), g
        return K

    def diag(self, A):
        u, s, t = A[:3]
        n = (u * u).sum(1)
        a = self.amp
        return (
            a[0]
            + a[1] * n
            + a[2] * n * n
            + a[3] * (s * s).sum(1)
            + a[4] * (t * t).sum(1)
            + P["const"]
        )


def base(f, x):
    if not f.m:
        return np.full(len(x), P["offset"])
    xn = x[:, f.numeric]
    return P["offset"] - P["bowl"] * (xn * xn - 1 / 3).sum(1) / np.sqrt(f.m)


def target(gap, logc):
    g = gap * np.exp(-logc)
    t = np.log1p(g)
    dt = -g / (1 + g)
    tc = t - t.mean()
    sd = np.sqrt(tc @ tc / len(t))
    z = -tc / sd
    dlsd = -(z @ dt) / len(t) / sd
    dz = -(dt - dt.mean()) / sd - z * dlsd
    jac = -t.sum() - len(t) * (logc + np.log(sd))
    djac = -dt.sum() - len(t) * (1 + dlsd)
    return z, dz, jac, djac, sd


def objective(eta, f, x, gap, depth, m0, mean, sd):
    theta = mean + sd * eta
    M = Model(f, theta)
    A = M.embed(x)
    u, s, t, v, b = A
    K, parts, g = M.kernel(A, A, True)
    n = len(x)
    noise = np.exp(theta[-3] + theta[-2] * depth)
    K.flat[:: n + 1] += noise + 1e-6
    z, dz, jac, djac, _ = target(gap, theta[-1])
    L, info = dpotrf(K, lower=1)
    if info:
        return 1e10, np.zeros_like(eta)
    Li, _ = dtrtri(L, lower=1)
    Ki = Li.T @ Li
    z = z - m0
    al = Ki @ z
    val = 0.5 * z @ al + np.log(L.diagonal()).sum() - jac + 0.5 * eta @ eta
    W = 0.5 * (Ki - al[:, None] * al)
    a = M.amp
    G = W * g * a[0]
    du = 4 * G.sum(1)[:, None] * u + (W * (2 * a[1] + 4 * a[2] * parts[1]) - 4 * G) @ u
    ds, dt = 2 * a[3] * W @ s, 2 * a[4] * W @ t
    gw = (du * u).sum(0)
    gw[f.numeric] += (ds * s + dt * t).sum(0)
    gb = (
        ((du[:, f.numeric] + ds * 3 * v + dt * (7.5 * v * v - 1.5)) * b).sum(0)
        * M.wn
        * (1 - M.bend**2)
    )
    wn = W.diagonal() * noise
    grad = np.concatenate(
        [
            np.bincount(f.group, gw),
            gb,
            a * [np.vdot(W, p) for p in parts],
            [wn.sum(), wn @ depth, al @ dz - djac],
        ]
    )
    return val, grad * sd + eta


class Surrogate:
    def __init__(self, region, ev, start=None, rng=None):
        self.f = f = Features(region)
        x = f(ev.coded)
        gap = ev.score.max() - ev.score
        self.scale = np.median(gap[gap > 0])
        gap = gap / self.scale
        gap = np.minimum(gap, 1e4)
        depth = np.searchsorted(np.sort(gap), gap) / len(gap) - 0.25
        mean, sd = prior(f)
        m0 = base(f, x)
        eta = np.zeros(len(mean)) if start is None or len(start) != len(mean) else np.array(start)
        r = minimize(
            objective,
            eta,
            (f, x, gap, depth, m0, mean, sd),
            jac=True,
            method="L-BFGS-B",
            bounds=[(-4, 4)] * len(eta) if False else None,
            options=dict(maxfun=P["iters"], maxiter=P["iters"], ftol=1e-4),
        )
        self.state = np.round(r.x, 3).tolist()
        theta = mean + sd * r.x
        self.z, _, _, _, zsd = target(gap, theta[-1])
        self.slope = zsd * np.exp(theta[-1]) * self.scale
        self.top = ev.score.max()
        self.c, self.zsd = np.exp(theta[-1]) * self.scale, zsd
        self.noise = np.exp(theta[-3] - 0.25 * theta[-2])
        self.members = []
        thetas = [theta]
        if P["ens"] > 1:
            thetas = self.sample(r.x, (f, x, gap, depth, m0, mean, sd), rng)
        for th in thetas:
            M = Model(f, th)
            A = M.embed(x)
            K = M.kernel(A, A)
            K.flat[:: len(x) + 1] += np.exp(th[-3] + th[-2] * depth) + 1e-6
            L, _ = dpotrf(K, lower=1)
            Li, _ = dtrtri(L, lower=1)
            self.members.append([M, A[:3], Li, Li @ (self.z - m0)])

    def sample(self, eta, args, rng):
        """Short Hamiltonian trajectories from the mode."""
        mean, sd = args[-2:]
        out = []
        v0, g0 = objective(eta, *args)
        e, v, g = eta, v0, g0
        step = 0.3
        free = np.ones(len(eta))
        free[-1] = 0
        while len(out) < P["ens"]:
            p = rng.normal(size=len(eta)) * free
            h = v + p @ p / 2
            e1, g1 = e, g
            for _ in range(4):
                p = p - step / 2 * g1 * free
                e1 = np.clip(e1 + step * p, -5, 5)
                v1, g1 = objective(e1, *args)
                p = p - step / 2 * g1 * free
            if np.log(rng.random()) < h - v1 - p @ p / 2:
                e, v, g = e1, v1, g1
                out.append(mean + sd * e)
            else:
                step *= 0.6
                if step < 0.02:
                    out.append(mean + sd * e)
        return out

    def predict(self, coded):
        x = self.f(coded)
        m0 = base(self.f, x)
        mus, sds = [], []
        for M, A, Li, zz in self.members:
            B = M.embed(x)
            V = M.kernel(B, A) @ Li.T
            mus.append(m0 + V @ zz)
            sds.append(np.sqrt(np.maximum(M.diag(B) - (V * V).sum(1), 1e-12)))
        return np.array(mus), np.array(sds)

    def believe(self, coded):
        x = self.f(coded)
        for mem in self.members:
            M, A, Li, zz = mem
            B = M.embed(x)[:3]
            v = (M.kernel(B, A) @ Li.T)[0]
            d = np.sqrt(max(M.diag(B)[0] - v @ v, 0) + self.noise * 0.25 + 1e-6)
            n = len(v)
            new = np.zeros((n + 1, n + 1))
            new[:n, :n], new[n, :n], new[n, n] = Li, -(v @ Li) / d, 1 / d
            mem[1:] = [tuple(np.vstack(p) for p in zip(A, B)), new, np.r_[zz, 0.0]]

    def natural(self, z):
        t = (self.z.max() - z) * self.zsd
        return self.top - self.c * np.where(t > 0, np.expm1(np.maximum(t, 0)), t)
