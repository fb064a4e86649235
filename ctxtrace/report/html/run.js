// Unpacks the data that data.py and contents.py wrote into `run`. `view` is what the reader has chosen to see.
// A step's `at` is its index in its lane, and a `place` is an index in a step's context.

const $ = (id) => document.getElementById(id);
const run = JSON.parse($("data").textContent);
const view = {
  step: null,
  tab: "context",
  place: null, // the index of the open section in the tab's list
  hit: null, // the hit of the search that is shown, in that section
  pattern: null, // the words to highlight
  shares: false,
  bySize: false,
  opened: new Map(),
};

const stepAt = (number) => run.steps[number - 1];
const sections = run.sections.map(([source, name, text, size, callId]) => ({
  source,
  name,
  text,
  size,
  callId,
}));

for (const lane of run.lanes) {
  lane.steps = lane.steps.map((number, at) => {
    const empty = { context: [], requests: [], changes: [], reply: [], events: [], sources: {} };
    return (run.steps[number - 1] = { ...empty, ...stepAt(number), number, lane, at });
  });
}
const lanesByStarter = Map.groupBy(run.lanes, (lane) => lane.started_by);
for (const finding of run.findings) {
  finding.lane = stepAt(finding.step).lane;
  const inItsLane = (repeat) => ({ ...finding, ...repeat, lane: stepAt(repeat.step).lane, repeats: [] });
  finding.repeats = finding.repeats.map(inItsLane);
}

// Whether a finding applies at a step, in its own lane or in another. Its `spells` are ranges of `at`.
const holdsAt = (finding, step) =>
  finding.lane === step.lane
    ? finding.spells.some(([first, last]) => first <= step.at && step.at <= last)
    : finding.repeats.some((repeat) => holdsAt(repeat, step));
const listedAlarms = run.findings.filter((finding) => finding.severity !== "info");
// The errors and warnings once for each lane that has them, since each lane is marked.
const alarms = listedAlarms.flatMap((finding) => [finding, ...finding.repeats]);

// A section's text. It is stored whole, or as the start and end of another text with a new middle.
function textOf(section) {
  const stored = run.texts[section.text];
  if (typeof stored === "string") return stored;
  const [base, head, middle, tail] = stored;
  const like = run.texts[base];
  return like.slice(0, head) + middle + like.slice(like.length - tail);
}

// One step in this many caches its section numbers, so that a jump never unpacks a whole lane again.
const KEPT_EVERY = 32;

// The section numbers of a step's context, rebuilt from the nearest earlier step that has them cached.
function numbersOf(step) {
  const pending = [];
  for (; step && !step.numbers; step = stepAt(step.previous)) pending.push(step);
  let numbers = step?.numbers ?? [];
  for (const own of pending.reverse()) {
    const parts = own.context.map((part) => (part.length ? numbers.slice(part[0], part[0] + part[1]) : part));
    numbers = parts.length < 1000 ? [].concat(...parts) : parts.flat();
    if (own.at % KEPT_EVERY === 0) own.numbers = numbers;
  }
  return numbers;
}

// A step's sections, each with its source and its share of that source's tokens, like Step.sections in Python.
function contextOf(step) {
  const requests = new Set(step.requests);
  const wholes = {};
  const reached = {};
  const context = numbersOf(step).map((number, place) => {
    const section = sections[number];
    const source = section.source === "user" && !requests.has(place) ? "history" : section.source;
    const weight = source === "reasoning" && place < step.reasoning_from ? 0 : section.size;
    wholes[source] = (wholes[source] ?? 0) + weight;
    return { section, source, place, weight };
  });
  for (const entry of context) {
    const { source, weight } = entry;
    const sent = (step.sources[source] ?? 0) + (step.uncounted?.[source] ?? 0);
    const edge = (sum) => Math.round((sent * sum) / (wholes[source] || 1));
    const start = reached[source] ?? 0;
    reached[source] = start + weight;
    entry.tokens = edge(start + weight) - edge(start);
  }
  return context;
}
