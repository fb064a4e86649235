// Draws one lane's tokens as stacked bars, with marks for its events above and for its findings below.

const PLOT = { left: 44, top: 26, bottom: 42, widestBar: 160 };
const LEAST_GRID_GAP = 34; // pixels between the lines of the grid
const HEADROOM = 1.5; // the window is drawn only if it is at most this many times the highest bar
// What the legend says of the two sources that have tokens but no text.
const TEXTLESS = {
  overhead: "tokens that the provider adds around the text",
  unseen:
    "tokens that the provider counted but whose text is not in the trace, such as a prompt that a log omits",
};
let layout = null;

const highest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);

// Draws the cursor and the legend, and the rest only if the lane, the size or the scale has changed.
function drawCurve() {
  const { lane } = view.step;
  const { steps } = lane;
  const width = $("plot").clientWidth;
  const height = $("curve").clientHeight - PLOT.top - PLOT.bottom;
  const isResized = layout?.width !== width || layout.height !== height;
  if (isResized || layout.lane !== lane || layout.shares !== view.shares) {
    const pitch = Math.min(PLOT.widestBar, (width - PLOT.left - 4) / steps.length);
    const peak = highest(steps.map((step) => step.total));
    const limits = steps.map((step) => (!view.shares && step.window <= HEADROOM * peak ? step.window : 0));
    const top = view.shares ? 1 : Math.max(1, peak, highest(limits));
    const x = (at) => PLOT.left + at * pitch;
    const y = (level) => PLOT.top + height * (1 - level / top);
    layout = {
      lane,
      width,
      height,
      shares: view.shares,
      steps,
      pitch,
      top,
      x,
      y,
      sources: Object.keys(run.colours).filter((source) => steps.some((step) => step.sources[source])),
      eventful: [],
      cursor: shape("g", {}),
    };
    fill(
      $("curve"),
      grid(),
      layers(),
      windowLine(limits),
      eventMarks(),
      findingMarks(),
      numbers(),
      layout.cursor,
    );
    fill($("room"), roomNote(steps));
    drawKey();
  }
  pressed($("as-tokens"), !view.shares);
  pressed($("as-shares"), view.shares);
  drawCursor();
  drawLegend();
}

// Says how full the window is at the fullest of these steps, and whether that window is assumed.
function roomNote(steps) {
  const share = (step) => (step.window ? step.total / step.window : 0);
  const fullest = steps.reduce((most, step) => (share(step) > share(most) ? step : most));
  const which = fullest.other_window
    ? `an assumed window of ${short(fullest.window)} (or ${short(fullest.other_window)})`
    : "the window";
  const amount = percent(share(fullest));
  return share(fullest) > 0 && `${amount === "<1%" ? "under 1%" : `at most ${amount}`} of ${which}`;
}

// Rounds up to 1, 2 or 5 times a power of ten: 340 gives 500.
function roundUp(number) {
  const power = 10 ** Math.floor(Math.log10(number));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= number);
}

function grid() {
  const { top, width, y } = layout;
  const gap = view.shares ? 0.25 : roundUp(Math.max(1, (top * LEAST_GRID_GAP) / layout.height));
  return Array.from({ length: Math.floor(top / gap) + 1 }, (_, at) => [
    shape("path", { class: "grid", d: `M${PLOT.left} ${y(at * gap)}H${width}` }),
    shape(
      "text",
      { class: "level", x: PLOT.left - 8, y: y(at * gap) + 4 },
      (view.shares ? percent : short)(at * gap),
    ),
  ]);
}

// A path for each source. Each is filled down to the axis, the highest first, so that no seam shows.
function layers() {
  const { steps, pitch, x, y } = layout;
  const levels = steps.map(() => 0);
  const gap = pitch >= 8 ? Math.min(pitch / 10, 5) : 0;
  const paths = layout.sources.map((source) => {
    const edges = steps.map((step, at) => {
      levels[at] += (step.sources[source] ?? 0) / (view.shares ? step.total || 1 : 1);
      const edge = `V${y(levels[at]).toFixed(1)}H${(x(at + 1) - gap).toFixed(2)}`;
      return gap ? `M${x(at) + gap} ${y(0)}${edge}V${y(0)}Z` : edge;
    });
    return shape("path", { fill: run.colours[source], d: `M${x(0)} ${y(0)}${edges.join("")}V${y(0)}Z` });
  });
  return paths.reverse();
}

// The line at the context window's size. `limits` has a size for each step, or 0 where none is drawn.
function windowLine(limits) {
  const { x, y } = layout;
  const first = limits.findIndex(Boolean);
  if (first < 0) return null;
  const d = limits.map((limit, at) => {
    const start = limit === limits[at - 1] ? "" : `M${x(at)} ${y(limit)}`;
    return limit && limit !== limits[at + 1] ? `${start}H${x(at + 1)}` : limit ? start : "";
  });
  const label = { class: "window", x: x(first) + 6, y: y(limits[first]) + 14 };
  return [
    shape("path", { class: "window", d: d.join("") }),
    shape("text", label, `window ${short(limits[first])}`),
  ];
}

// The marks above the bars. Where they crowd the rarest win, so a clock in the prompt cannot hide a compaction.
function eventMarks() {
  const { steps, x, eventful } = layout;
  const byMark = Map.groupBy(
    steps.filter((step) => step.events.length),
    (step) => step.events[0][0],
  );
  for (const step of [...byMark.values()].sort((a, b) => a.length - b.length).flat()) {
    if (eventful.every((other) => Math.abs(x(other.at) - x(step.at)) >= 14)) eventful.push(step);
  }
  return eventful.map(({ at, error, events: [[mark]] }) =>
    shape("text", { class: error ? "event error" : "event", x: x(at + 0.5), y: PLOT.top - 10 }, mark),
  );
}

// Lines under the steps at which findings hold: one row for errors, and one for warnings.
function findingMarks() {
  const { lane, pitch, x, y } = layout;
  return ["error", "warning"].map((severity, row) => {
    const own = alarms.filter((finding) => finding.lane === lane && finding.severity === severity);
    const inset = Math.min(pitch / 2, 6);
    const spells = own.flatMap((finding) => finding.spells);
    const d = spells.map(
      ([first, last]) => `M${x(first) + inset} ${y(0) + 7 + 6 * row}H${x(last + 1) - inset}`,
    );
    return own.length > 0 && shape("path", { class: `spell ${severity}`, d: d.join("") });
  });
}

// The step numbers under the axis, as many as fit.
function numbers() {
  const { steps, pitch, x, y } = layout;
  const every = roundUp(Math.max(1, (10 * String(run.steps.length).length + 14) / pitch));
  return steps
    .filter((step) => (step.at + 1) % every === 0 && x(step.at + 0.5) < layout.width - 14)
    .map((step) =>
      shape("text", { class: "number", x: x(step.at + 0.5), y: y(0) + 33 }, String(step.number)),
    );
}

function drawCursor() {
  const { pitch, width, x, y } = layout;
  const { at, number } = view.step;
  const [wide, pill] = [Math.max(pitch, 2), 14 + 8 * String(number).length];
  const middle = Math.min(x(at + 0.5), width - pill / 2);
  const column = { x: x(at + 0.5) - wide / 2, y: PLOT.top - 4, width: wide, height: layout.height + 7 };
  fill(
    layout.cursor,
    shape("rect", { class: pitch >= 8 ? "cursor" : "cursor thin", ...column, rx: Math.min(4, wide / 4) }),
    shape("rect", { class: "pill", x: middle - pill / 2, y: y(0) + 20, width: pill, height: 18, rx: 9 }),
    shape("text", { class: "number chosen", x: middle, y: y(0) + 33 }, String(number)),
  );
}

// Names every source in the lane's curve, with its amount at the current step.
function drawLegend() {
  const { sources, total } = view.step;
  const draw = (source) => {
    const tokens = sources[source] ?? 0;
    const amount = view.shares ? percent(tokens / (total || 1)) : figure(tokens);
    return el(tokens ? "li" : "li.absent", tinted(el("span.source", source), source), el("b", amount));
  };
  fill($("legend"), layout.sources.map(draw));
}

// Explains the curve's marks, and those of its sources that have no text.
function drawKey() {
  const { lane, eventful, sources } = layout;
  const marks = new Set(eventful.map((step) => step.events[0][0]));
  const severities = new Set(alarms.filter((alarm) => alarm.lane === lane).map((alarm) => alarm.severity));
  fill(
    $("key"),
    [...marks].map((mark) => el("li.event", el("i", mark), run.event_kinds[mark])),
    [...severities].map((severity) => el(`li.${severity}`, el("i", "━"), `${severity}s`)),
    sources.map((source) => TEXTLESS[source] && el("li", el("b", source), `: ${TEXTLESS[source]}`)),
  );
}

// The step under the pointer. Near an event's mark it is that event's step, since a bar can be thinner.
function stepUnder(event) {
  const { steps, pitch, eventful } = layout;
  const { left, top } = $("curve").getBoundingClientRect();
  const at = (event.clientX - left - PLOT.left) / pitch;
  const isNear = (step) => Math.abs(step.at + 0.5 - at) * pitch < 7;
  return (event.clientY - top < PLOT.top && eventful.find(isNear)) || steps[Math.floor(at)];
}

function drawTip(event) {
  const step = stepUnder(event);
  const tip = $("tip");
  tip.hidden = !step;
  if (!step) return;
  const held = new Set(alarms.filter((found) => holdsAt(found, step)).map((found) => found.rule));
  const lines = [...step.events.map(([, words]) => words), [...held].join(", ")].filter(Boolean);
  fill(
    tip,
    el("b", `Step ${step.number}`),
    ` ${totalOf(step)}`,
    lines.map((line) => el("div.quiet", line)),
  );
  const [start, end] = [layout.x(step.at) - 8 - tip.offsetWidth, layout.x(step.at + 1) + 8];
  tip.style.left = `${Math.max(0, end + tip.offsetWidth < layout.width ? end : start)}px`;
}
