// The profiler. doe_ml/analysis/views/profiler.py says what the numbers in `model` mean.
// A point holds a stop for each factor, or ABSENT where the factor's conditions are not met.
"use strict";

const ABSENT = -1;
const [WIDTH, HEIGHT, PAD] = [240, 70, 8];
const model = JSON.parse(document.getElementById("model").textContent);
const section = document.getElementById("profiler");
const controls = [];
for (const label of section.querySelectorAll("label")) {
  const input = label.querySelector("input, select");
  const labels = input.dataset.labels && JSON.parse(input.dataset.labels);
  controls[label.dataset.column] = { label, input, labels, count: (labels || input.options).length };
}

function withAbsences(stops) {
  const point = [];
  model.when.forEach((conditions, column) => {
    const exists = conditions.every((one) => one.stops.includes(point[one.parent]));
    point.push(exists ? stops[column] : ABSENT);
  });
  return point;
}

function modelRow(point) {
  const bases = model.bases.map(({ column, table }) => table.at(point[column]));
  const row = [1];
  const addProducts = (term, depth, product) => {
    if (depth === term.length) row.push(product);
    else for (const value of bases[term[depth]]) addProducts(term, depth + 1, product * value);
  };
  for (const term of model.terms) addProducts(term, 0, 1);
  return row;
}

function dot(numbers, row, start = 0) {
  let sum = 0;
  for (let i = 0; i < numbers.length; i++) sum += numbers[i] * row[start + i];
  return sum;
}

function stretched(triangle, row) {
  return Math.hypot(...triangle.map((numbers, start) => dot(numbers, row, start)));
}

// `mean` is NaN where the trials say nothing, and `half` is 0 where there is no interval.
function predict(point) {
  const row = modelRow(point);
  if (stretched(model.blind, row) >= 1) return { mean: NaN, half: 0 };
  const lengths = model.roots.map((root) => stretched(root, row));
  const errors = model.errors.filter((_, column) => point[column] !== ABSENT).flat();
  const half = Math.max(0, ...errors.map(({ root, size }) => size * lengths[root]));
  return { mean: model.centre + dot(model.coefficients, row), half: half && Math.hypot(half, model.seeds) };
}

function remarkOn(point, mean) {
  const remarks = Number.isNaN(mean) ? ["The trials cannot predict these settings."] : [];
  for (const { text, columns, allowed } of model.rules) {
    const place = columns.reduce((before, column) => {
      const { count } = controls[column];
      return before * (count + 1) + (point[column] === ABSENT ? count : point[column]);
    }, 0);
    if (allowed === null) remarks.push(`This holds only where ${text}.`);
    else if (allowed[place] === "0") remarks.push(`These settings break the constraint ${text}.`);
  }
  return remarks.join(" ");
}

// As in report/text/numbers.py: as many decimals as show two digits of the uncertainty.
function spelt({ mean, half }) {
  if (Number.isNaN(mean)) return "unknown";
  if (!half) return String(Number(mean.toPrecision(5)));
  const decimals = Math.max(1 - Math.floor(Math.log10(half)), 0);
  const written = (x) => (half > 1e-7 && half < 1e9 ? x.toFixed(decimals) : Number(x.toPrecision(6)));
  return `${written(mean)} ± ${written(half)}`;
}

function drawTrace({ label, labels, count }, trace, stop, height) {
  const step = (WIDTH - 2 * PAD) / Math.max(labels ? count - 1 : count, 1);
  const x = (index) => PAD + step * (labels ? index : index + 0.5);
  let [line, band] = ["", ""];
  trace.forEach((here, index) => {
    // A slider's stops join up. A list's levels stand apart, each as a short bar.
    const [from, left, right] = labels
      ? [trace[index - 1], x(index - 1), x(index)]
      : [here, x(index - 0.3), x(index + 0.3)];
    if (!from || Number.isNaN(from.mean + here.mean)) return;
    const edge = (at, { mean, half }, side) => `${at},${height(mean + side * half)} `;
    line += `M${edge(left, from, 0)}${edge(right, here, 0)}`;
    band += `M${edge(left, from, 1)}${edge(right, here, 1)}${edge(right, here, -1)}${edge(left, from, -1)}z`;
  });
  const { mean } = trace[stop];
  label.querySelector(".trace").setAttribute("d", line);
  label.querySelector(".band").setAttribute("d", band);
  label.querySelector(".here").setAttribute("d", Number.isNaN(mean) ? "" : `M${x(stop)},${height(mean)}h0`);
}

function update() {
  const stops = controls.map(({ input }) => Number(input.value));
  const point = withAbsences(stops);
  const prediction = predict(point);
  const output = document.getElementById("prediction");
  output.textContent = spelt(prediction);
  Object.assign(output.dataset, prediction);
  document.getElementById("remark").textContent = remarkOn(point, prediction.mean);

  const traces = controls.map(({ count }, column) =>
    Array.from({ length: point[column] === ABSENT ? 0 : count }, (_, stop) =>
      predict(withAbsences(stops.with(column, stop))),
    ),
  );
  // One scale for all, so that a flat trace means a factor that does little here.
  const ends = traces.flat().flatMap(({ mean, half }) => [mean - half, mean + half]).filter(Number.isFinite);
  const [low, high] = [Math.min(...ends), Math.max(...ends)];
  const [bottom, top] = [low, high].map((end) => Number(end.toPrecision(4)));
  document.getElementById("scale").textContent = ends.length
    ? `Each trace moves its own factor alone. All share one scale, from ${bottom} to ${top}.`
    : "";
  const height = (y) => HEIGHT - PAD - ((HEIGHT - 2 * PAD) * (y - low)) / (high - low || 1);
  controls.forEach((control, column) => {
    const { label, input, labels } = control;
    label.hidden = point[column] === ABSENT;
    if (label.hidden) return;
    drawTrace(control, traces[column], stops[column], height);
    if (labels) label.querySelector("b").textContent = input.ariaValueText = labels[stops[column]];
  });
}

function reset() {
  controls.forEach(({ input }, column) => (input.value = model.start[column]));
  update();
}

section.addEventListener("input", update);
section.querySelector("button").addEventListener("click", reset);
reset();
section.hidden = false;
