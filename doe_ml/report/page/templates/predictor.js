// The surrogate's predictions. This follows predictor.py and gaps.py in doe_ml/analysis/, and
// doe_ml/surrogate/. doe_ml/analysis/views/profiler.py says what the numbers in `model` mean.
// A coded point has a number for each factor, or NaN where the factor is absent.
"use strict";

const model = JSON.parse(document.getElementById("model").textContent);
const UNKNOWN = { mean: NaN, low: NaN, high: NaN };
const WAVES = [1, 2, 3, 4, 5, 6].map((n) => [(n * Math.PI) / 2.4, (n * Math.PI) / 2, n ** -1.7]);

function unpacked(place) {
  return new Float64Array(Uint8Array.from(atob(model.arrays[place]), (c) => c.charCodeAt(0)).buffer);
}

function points(place) {
  const [all, width] = [unpacked(place), model.stops.length];
  return Array.from({ length: all.length / width }, (_, row) => all.subarray(row * width, (row + 1) * width));
}

function dot(left, right, length = left.length) {
  let sum = 0;
  for (let i = 0; i < length; i++) sum += left[i] * right[i];
  return sum;
}

function within(coded, [column, ...ends]) {
  return Math.min(...ends) + 1e-6 < coded[column] && coded[column] < Math.max(...ends) - 1e-6;
}

// Solves Lx = values, for the rows of a lower triangle L.
function solved(rows, values) {
  const found = new Float64Array(values);
  rows.forEach((row, i) => (found[i] = (found[i] - dot(row, found, i)) / row[i]));
  return found;
}

// Gives a function from a coded point to its score, and the ends of that score's interval.
function surrogate(fit, gaps) {
  const { intercept, shift, jitter, t, rise } = model.constants;
  const [slopes, products, squares, curves, rest] = fit.variances;

  // The squares and the waves enter the covariance alike, so they make one vector.
  function features(coded) {
    const [linear, bends] = [[], []];
    for (const [column, weight] of fit.weights) {
      const [levels, x] = [model.categories[column], coded[column]];
      for (let level = 0; level < levels; level++) linear.push(Number.isNaN(x) ? 0 : weight * ((x === level) - 1 / levels));
      if (levels) continue;
      const number = x || 0;
      linear.push(weight * number);
      bends.push(Math.sqrt(squares) * weight * (1.5 * number * number - 0.5));
      for (const [frequency, phase, size] of WAVES) bends.push(Math.sqrt(curves) * weight * size * Math.cos(number * frequency + phase));
    }
    const vector = new Float64Array(linear);
    return { linear: vector, norm: dot(vector, vector), bends: new Float64Array(bends) };
  }

  function covariance(a, b) {
    const inner = dot(a.linear, b.linear);
    const distance = Math.sqrt(3 * Math.max(a.norm + b.norm - 2 * inner, 0));
    return intercept + (slopes + products * inner) * inner + dot(a.bends, b.bends) + rest * (1 + distance) * Math.exp(-distance);
  }

  const [known, warped, errors] = [points(fit.coded).map(features), unpacked(fit.warped), unpacked(fit.errors)];
  const loadings = unpacked(fit.loadings);
  const between = (i, j) => covariance(known[i], known[j]) + (fit.block[i] && fit.block[i] === fit.block[j] ? shift * loadings[i] * loadings[j] : 0);
  const floor = jitter * Math.max(...known.map((_, i) => between(i, i)));
  const cholesky = [];
  known.forEach((_, i) => {
    const row = solved(cholesky, Array.from({ length: i + 1 }, (_, j) => between(i, j)));
    row[i] = Math.sqrt(row[i] + errors[i] + floor - dot(row, row, i));
    cholesky.push(row);
  });
  const [whitened, highest] = [solved(cholesky, warped), Math.max(...warped)];
  const deepest = (highest - Math.min(...warped)) * fit.spread;

  function score(value) {
    const depth = (highest - value) * fit.spread;
    const seen = Math.min(Math.max(depth, 0), deepest);
    return fit.top - fit.knee * (Math.expm1(seen) + Math.exp(seen) * (depth - seen));
  }

  function limits(coded) {
    const at = features(coded);
    const shared = solved(cholesky, known.map((one) => covariance(at, one)));
    const mean = dot(shared, whitened);
    const half = t * Math.sqrt(Math.max(covariance(at, at) - dot(shared, shared), 1e-12));
    return [mean, mean - half, mean + half];
  }

  return (coded) => {
    let [mean, low, high] = limits(coded);
    if (gaps.at_floor && gaps.wide.some((span) => within(coded, span))) return [score(mean), NaN, NaN];
    for (const [column, start, end] of gaps.wide) {
      if (!within(coded, [column, start, end])) continue;
      const [a, b] = [start, end].map((x) => limits(coded.with(column, x)));
      low = Math.min(low, a[1], b[1]);
      high = Math.max(high, Math.max(a[2], b[2]) + rise * (end - start) * Math.abs(a[0] - b[0]));
    }
    for (const [column, last, far] of gaps.brinks) {
      if (!within(coded, [column, last, far])) continue;
      const [edge, behind] = [last, Math.min(Math.max(2 * last - far, -1), 1)].map((x) => limits(coded.with(column, x)));
      high = Math.max(high, edge[2] + Math.max(edge[0] - behind[0], 0));
    }
    if (gaps.cliffs.some((span) => within(coded, span))) low = Math.min(low, gaps.lowest);
    return [mean, low, high].map(score);
  };
}

// Whether a point has a level with no result, or lies where trials fail.
function isUnknown({ levels, failing, failures }, coded) {
  if (failing.some((span) => within(coded, span))) return true;
  if (levels.some((known, column) => known && !Number.isNaN(coded[column]) && !known.includes(coded[column]))) return true;
  if (!failures) return false;
  let [least, worked] = [Infinity, true];
  (failures.points ??= points(failures.coded)).forEach((other, row) => {
    let distance = 0;
    for (let column = 0; column < coded.length && distance < least; column++) {
      const gap = coded[column] - other[column] || 0;
      distance += model.categories[column] ? gap !== 0 : gap * gap;
    }
    if (distance < least) [least, worked] = [distance, failures.worked[row]];
  });
  return !worked;
}

// In the metric's units. A figure that the trials cannot give is NaN.
function expected(predictor, coded) {
  const arm = predictor.arms.findLast(({ held }) => held.every(([column, level]) => Number.isNaN(coded[column]) || coded[column] === level));
  if (!arm || isUnknown(predictor, coded)) return UNKNOWN;
  let scores = [arm.constant ?? NaN, NaN, NaN];
  if (arm.surrogate) {
    const [middle, low, high] = (arm.fitted ??= surrogate(arm.surrogate, arm.gaps))(coded);
    scores = [middle, middle - Math.hypot(low - middle, predictor.seeds), middle + Math.hypot(high - middle, predictor.seeds)];
  }
  const [least, most] = predictor.bounds;
  const [mean, ...ends] = scores.map((one) => model.sign * Math.min(Math.max(one, least ?? -Infinity), most ?? Infinity));
  return { mean, low: Math.min(...ends), high: Math.max(...ends) };
}
