// Finds the hits of a search in the whole run, lists them, and goes from one to the next.
// A hit is one match, in a section at the step where that section joins its lane. Later steps only resend it.

const HITS_LISTED = 50;
// The current search. `holders` are the sections with a match, and `last` is the index of the last hit visited.
let found = { words: "", pattern: null, holders: [], total: 0, last: null };
let arrivals = null;

// The sections that a step's context did not copy from the previous step, less those of the previous reply.
// One that the step did not add, such as a prompt with a new time in it, lists the sections it may replace.
function arrivalsIn(step) {
  const before = stepAt(step.previous);
  const replied = (before?.reply ?? []).map((number) => sections[number].text);
  const added = new Set(step.changes.filter(([kind]) => kind === "added").map(([, , place]) => place));
  const fresh = [];
  let place = 0;
  let left = null;
  for (const part of step.context) {
    if (Array.isArray(part)) {
      place += part[1];
      continue;
    }
    const arrival = { step, tab: "context", place: place++, section: sections[part] };
    const echo = replied.indexOf(arrival.section.text);
    if (echo >= 0) {
      replied.splice(echo, 1);
      continue;
    }
    if (before && !added.has(arrival.place)) {
      left ??= Map.groupBy(notCopiedBy(step), (section) => section.name);
      arrival.replaces = left.get(arrival.section.name);
    }
    fresh.push(arrival);
  }
  return fresh;
}

// The sections of the previous step that a step does not copy.
function notCopiedBy(step) {
  const numbers = [...numbersOf(stepAt(step.previous))];
  for (const [start, length] of step.context.filter(Array.isArray)) numbers.fill(null, start, start + length);
  return numbers.filter((number) => number !== null).map((number) => sections[number]);
}

// How many hits a section has: the matches in its text, or else one if its name matches.
function hitsIn(section) {
  const { counts, pattern } = found;
  if (!counts.has(section)) {
    counts.set(section, textOf(section).match(pattern)?.length ?? (section.name.match(pattern) ? 1 : 0));
  }
  return counts.get(section);
}

// Searches the run for these words, unless they are those of the current search.
function searchFor(words) {
  if (words === found.words) return;
  found = { words, pattern: patternOf(words), counts: new Map(), holders: [], total: 0, last: null };
  if (!found.pattern) return;
  arrivals ??= run.steps.flatMap((step) => [
    ...arrivalsIn(step),
    ...step.reply.map((number, place) => ({ step, tab: "reply", place, section: sections[number] })),
  ]);
  for (const arrival of arrivals) {
    const count = hitsIn(arrival.section);
    if (!count || arrival.replaces?.some((section) => hitsIn(section) >= count)) continue;
    found.holders.push({ ...arrival, count, first: found.total });
    found.total += count;
  }
}

// The step, the tab and the place of the hit with this index, and its `offset` in the text (-1 for a name).
function whereIsHit(index) {
  const { step, tab, place, section, first } = found.holders.findLast((holder) => holder.first <= index);
  const matches = textOf(section).matchAll(found.pattern);
  for (let skipped = first; skipped < index; skipped++) matches.next();
  return { step, tab, place, hit: { index, offset: matches.next().value?.index ?? -1 } };
}

function showHit(index, series = null) {
  const { step, ...where } = whereIsHit(index);
  found.last = index;
  go(step, { ...where, series });
}

// Goes to the next (`by` is 1) or previous (-1) hit, and round from the last to the first.
function nextHit(by) {
  const from = found.last ?? (by > 0 ? -1 : 0);
  if (found.total) showHit((from + by + found.total) % found.total, "hits");
}

// Updates the count and the buttons beside the search box.
function drawSearchBar() {
  const { hit, step } = view;
  const total = figure(found.total);
  $("tools").classList.toggle("searching", found.pattern !== null);
  fill(
    $("hit-count"),
    hit ? `${figure(hit.index + 1)}/${total} · step ${step.number}` : counted(found.total, "hit"),
  );
  $("previous-hit").disabled = $("next-hit").disabled = !found.total;
}

function searchPane(context) {
  const { holders, total } = found;
  if (!total) return el("p.empty", "Nothing in this run holds those words.");
  const draw = ({ step, tab, section, count, first }) => {
    const badge = count > 1 && el("span.badge.info", counted(count, "hit"));
    const label = tab === "reply" ? replyLabel(section) : section.source;
    const head = heading({ section }, badge, `step ${step.number}`, label);
    return tinted(
      button("row.hit", () => showHit(first), head),
      section.source,
    );
  };
  const here = context.reduce((sum, { section }) => sum + hitsIn(section), 0);
  const inRun = `${counted(total, "hit")} in ${counted(holders.length, "section")} of the run.`;
  return [
    el("p.empty", `${inRun} This step's context has ${figure(here)}.`),
    some(holders, draw, HITS_LISTED),
  ];
}
