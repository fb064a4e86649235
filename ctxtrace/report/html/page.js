// Handles navigation (keys, clicks and the search box), and starts the page.

const TABS = ["context", "changes", "reply", "heaviest"];
// How many lanes get a button: those around the current one.
const MOST_LANES = 20;

// Shows a step. A `pattern` highlights a finding's words until the next call; by default the search's are.
// `view` explains `place` and `hit`, and links.js explains `series`.
function go(step, { tab = view.tab, place = null, hit = null, pattern = found.pattern, series = null } = {}) {
  if (!step) return;
  if (tab === "search" && !found.pattern) tab = "context";
  const isNewLane = step.lane !== view.step?.lane;
  const focused = [...$("tabs").children].indexOf(document.activeElement);
  Object.assign(view, { step, tab, place, hit, pattern });
  linkMove(series); // first, so that the entry being left keeps its scroll position
  if (isNewLane) {
    drawLanes();
    drawFollowed();
  }
  drawCurve();
  drawStep();
  drawSearchBar();
  markHealth();
  $("tabs").children[focused]?.focus({ preventScroll: true });
  if (hit) $("pane").querySelector(".current").scrollIntoView({ block: "center" });
  else if (tab === "search" && ["typing", "link"].includes(series)) $("tabs").scrollIntoView();
  else $("pane").querySelector(".sought")?.scrollIntoView({ block: "nearest" });
}

function drawLanes() {
  const draw = (lane) => {
    const about =
      counted(lane.steps.length, "step") + (lane.started_by ? `, from step ${lane.started_by}` : "");
    const chip = button("lane", () => go(lane.steps[0]), lane.name, el("small", about));
    return pressed(chip, lane === view.step.lane);
  };
  const at = run.lanes.indexOf(view.step.lane);
  const first = Math.max(0, Math.min(at - MOST_LANES / 2, run.lanes.length - MOST_LANES));
  const shown = run.lanes.slice(first, first + MOST_LANES);
  const note = shown.length < run.lanes.length && el("small", `of ${counted(run.lanes.length, "lane")}`);
  fill($("lanes"), run.lanes.length > 1 && shown.map(draw), note);
}

function drawHeader() {
  const labels = Object.entries(run.labels).map(([key, value]) =>
    el("span.label", `${key}=${cut(value, 0, 200)}`),
  );
  fill(
    $("facts"),
    run.facts.map((fact) => el("span", fact)),
    labels,
  );
  fill($("origin"), run.origin);
  // Without text most rules cannot judge, so a run with no findings has not passed.
  if (run.lacks_text && !alarms.length) fill($("tally"), "text not checked").className = "unknown";
  else fill($("tally"), run.tally).className = alarms[0]?.severity ?? "pass";
}

const move = (by) => go(view.step.lane.steps[view.step.at + by], { series: "steps" });
const switchLane = (by) => go(run.lanes[run.lanes.indexOf(view.step.lane) + by]?.steps[0]);

// Goes to the step that started the current lane, and shows the reply that did it.
function showStarter() {
  go(stepAt(view.step.lane.started_by), { tab: "reply" });
}

// Redraws only the curve, so that what the reader has opened and scrolled stays as it is.
function showShares(shares) {
  view.shares = shares;
  drawCurve();
  amendLink();
}

function sortBySize(bySize) {
  view.bySize = bySize;
  go(view.step, { tab: "context" });
}

// Goes to the next (`by` is 1) or previous (-1) step at which an event, an error or a warning begins.
// An event that recurs step after step, such as a sliding window, counts once.
function jump(by) {
  const marksAt = (step) => step?.events.map(([mark]) => mark) ?? [];
  const isNews = (step) => marksAt(step).some((mark) => !marksAt(stepAt(step.previous)).includes(mark));
  const starts = new Set(alarms.map((finding) => finding.step));
  let step = stepAt(view.step.number + by);
  while (step && !isNews(step) && !starts.has(step.number)) step = stepAt(step.number + by);
  go(step);
}

// Searches for what the box holds. Once it is empty, the section being read stays open.
function search() {
  searchFor($("search").value);
  const { step, tab, place } = view;
  go(step, found.pattern ? { tab: "search", series: "typing" } : { tab, place, series: "typing" });
}

function clearSearch() {
  $("search").value = "";
  if (found.words) search();
}

const KEYS = new Map([
  ["ArrowLeft", () => move(-1)],
  ["ArrowRight", () => move(1)],
  ["h", () => move(-1)],
  ["l", () => move(1)],
  ["g", () => go(view.step.lane.steps[0])],
  ["G", () => go(view.step.lane.steps.at(-1))],
  ["n", () => jump(1)],
  ["N", () => jump(-1)],
  ["[", () => switchLane(-1)],
  ["]", () => switchLane(1)],
  ["u", showStarter],
  ["s", () => sortBySize(!view.bySize)],
  ["Escape", clearSearch],
  ["%", () => showShares(!view.shares)],
  ["/", () => ($("search").focus(), $("search").select())],
  ...TABS.map((tab, at) => [String(at + 1), () => go(view.step, { tab })]),
]);

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (target === $("search")) {
    if (key !== "Enter" && key !== "Escape") return;
    target.blur(); // which also puts a phone's keyboard away
  }
  // Enter on a button or a row presses it.
  if (key === "Enter" && !target.closest("button, summary")) nextHit(event.shiftKey ? -1 : 1);
  else if (KEYS.has(key)) KEYS.get(key)();
  else return;
  event.preventDefault();
});
addEventListener("resize", () => (drawCurve(), drawMap(contextOf(view.step))));

$("search").oninput = search;
$("previous-hit").onclick = () => nextHit(-1);
$("next-hit").onclick = () => nextHit(1);
$("back").onclick = () => move(-1);
$("forward").onclick = () => move(1);
$("as-tokens").onclick = () => showShares(false);
$("as-shares").onclick = () => showShares(true);
$("curve").onclick = (event) => go(stepUnder(event));
$("curve").onpointermove = drawTip;
$("curve").onpointerleave = () => ($("tip").hidden = true);
$("theme").onclick = () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme
    ? style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
};

drawHeader();
drawChecklist();
followLink();
drawFindings();
