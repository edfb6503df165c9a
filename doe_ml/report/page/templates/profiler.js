// The profiler's controls and traces, on the predictions of predictor.js.
// A point holds a stop for each factor, or ABSENT where the factor's conditions are not met. Where
// contexts can be chosen, it ends with the number of one, and 0 is their average.

const ABSENT = -1;
const [WIDTH, HEIGHT, PAD] = [240, 70, 8];
const section = document.getElementById("profiler");
const controls = [];
for (const label of section.querySelectorAll("label")) {
  const input = label.querySelector("input, select");
  const labels = input.dataset.labels && JSON.parse(input.dataset.labels);
  controls[label.dataset.column] = { label, input, labels, count: (labels || input.options).length };
}

function withAbsences(stops) {
  const point = [];
  stops.forEach((stop, column) => {
    const exists = (model.when[column] ?? []).every((one) => one.stops.includes(point[one.parent]));
    point.push(exists ? stop : ABSENT);
  });
  return point;
}

function breaks(point, { columns, allowed }) {
  const place = columns.reduce((before, column) => {
    const { count } = controls[column];
    return before * (count + 1) + (point[column] === ABSENT ? count : point[column]);
  }, 0);
  return allowed?.[place] === "0";
}

function predict(point) {
  if (model.rules.some((rule) => breaks(point, rule))) return UNKNOWN;
  const coded = model.stops.map((own, column) => own[point[column]] ?? NaN);
  return expected(model.predictors[point[coded.length] ?? 0], coded);
}

function remarkOn(point, mean) {
  const broken = model.rules.filter((rule) => breaks(point, rule));
  if (broken.length) return broken.map(({ text }) => `These settings break the constraint ${text}.`).join(" ");
  if (Number.isNaN(mean)) return "The trials cannot predict these settings: those nearest failed or were pruned, or a level has no result.";
  const unchecked = model.rules.filter(({ allowed }) => allowed === null);
  return unchecked.map(({ text }) => `This holds only where ${text}.`).join(" ");
}

// As in report/text/numbers.py: as many decimals as show two digits of the uncertainty.
function spelt({ mean, low, high }) {
  if (Number.isNaN(mean)) return "unknown";
  const half = (high - low) / 2;
  if (!half) return String(Number(mean.toPrecision(5)));
  const decimals = Math.max(1 - Math.floor(Math.log10(half)), 0);
  const written = (x) => (half > 1e-7 && half < 1e9 ? x.toFixed(decimals) : Number(x.toPrecision(6)));
  return `${written(mean)} (${written(low)} to ${written(high)})`;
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
    const edge = (at, y) => `${at},${height(y)} `;
    line += `M${edge(left, from.mean)}${edge(right, here.mean)}`;
    if (Number.isNaN(from.low + here.low)) return;
    band += `M${edge(left, from.high)}${edge(right, here.high)}${edge(right, here.low)}${edge(left, from.low)}z`;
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
  // One scale for all, so that a flat trace means a factor that does little here. It follows the
  // means, since an interval far from the trials can be many times as wide as they are.
  const means = traces.flat().map(({ mean }) => mean);
  const ends = [...means, prediction.low, prediction.high].filter(Number.isFinite);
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
  controls.forEach(({ input }, column) => (input.value = model.start[column] ?? 0));
  update();
}

section.addEventListener("input", update);
section.querySelector("button").addEventListener("click", reset);
reset();
section.hidden = false;
