// Draws the current step: its heading, the map of its context, and its tabs.

const PANES = {
  context: contextPane,
  changes: changesPane,
  reply: replyPane,
  heaviest: heaviestPane,
  search: searchPane,
};
const STARTED_LANES_SHOWN = 6;

// Draws the way back to the step that started this lane, and the ways into the lanes that this step started.
function drawFamily() {
  const starter = stepAt(view.step.lane.started_by);
  const down = (lane) =>
    button("lane.started", () => go(lane.steps[0], { tab: "context" }), `↳ Started ${lane.name}`);
  fill(
    $("family"),
    starter &&
      button("lane.starter", showStarter, `↰ Started by step ${starter.number} of ${starter.lane.name}`),
    some(lanesByStarter.get(view.step.number) ?? [], down, STARTED_LANES_SHOWN),
  );
}

function drawHeading() {
  const { step } = view;
  const before = stepAt(step.previous);
  fill($("step-title"), `Step ${step.number}`, el("span.quiet", ` of ${run.steps.length}`));
  const growth = before && step.total !== before.total ? ` (${signed(step.total - before.total)})` : "";
  const uncounted = Object.values(step.uncounted ?? {}).reduce((sum, tokens) => sum + tokens, 0);
  const facts = [
    totalOf(step) + growth,
    uncounted > 0 && `~${figure(uncounted)} more sent but not counted`,
    step.cached && `${figure(step.cached)} cached`,
    step.model,
  ];
  const fingerprint = titled(el("code", step.fingerprint), "Fingerprint: equal for equal contexts");
  fill(
    $("step-facts"),
    [...facts, fingerprint].map((fact) => fact && el("span", fact)),
  );
  $("back").disabled = step.at === 0;
  $("forward").disabled = step === step.lane.steps.at(-1);
  const begun = alarms.filter((finding) => finding.step === step.number);
  fill(
    $("story"),
    step.events.map(([mark, words]) => el("li.event", el("i", mark), words)),
    step.miss && el("li.info", el("i", "i"), `Cache miss: ${step.miss}`),
    begun.slice(0, 3).map((found) => el(`li.${found.severity}`, el("i", markOf(found)), found.message)),
  );
}

// Draws the context as one bar. A section too thin to see is merged with the next of the same source.
function drawMap(context) {
  const whole = context.reduce((sum, entry) => sum + entry.tokens, 0) || 1;
  const width = $("map").clientWidth;
  const stretches = [];
  let reached = 0;
  for (const entry of context) {
    entry.left = (reached * width) / whole;
    entry.right = ((reached += entry.tokens) * width) / whole;
    const last = stretches.at(-1);
    if (last?.source === entry.source && last.right - last.left < 6) last.right = entry.right;
    else stretches.push({ ...entry });
  }
  const paths = {};
  for (const { source, left, right } of stretches) {
    paths[source] = `${paths[source] ?? ""}M${left} 0H${right - (right - left >= 6 ? 1 : 0)}V26H${left}Z`;
  }
  const under = ({ left, right }) => `M${Math.min(left, width - 2)} 30h${Math.max(right - left - 1, 2)}`;
  const changed = view.step.changes.map(([, , place]) => context[place]).filter(Boolean);
  fill(
    $("map"),
    Object.entries(paths).map(([source, d]) => shape("path", { fill: run.colours[source], d })),
    shape("path", { class: "changed", d: changed.map(under).join("") }),
  );
  const note = `The context in order.${changed.length ? " Underlined: new or changed." : ""}`;
  const pointed = (event) => context.find(({ right }) => right > event.offsetX);
  const say = (entry) =>
    fill(
      $("map-note"),
      entry ? `${entry.source} · ${entry.section.name} · ${counted(entry.tokens, "token")}` : note,
    );
  $("map").onpointermove = (event) => say(pointed(event));
  $("map").onpointerleave = () => say();
  $("map").onclick = (event) => go(view.step, { tab: "context", place: pointed(event)?.place });
  say();
}

function drawStep() {
  const context = contextOf(view.step);
  const tabs = [
    ["context", "Context", context.length],
    ["changes", "Changes", view.step.changes.length],
    ["reply", "Reply", view.step.reply.length],
    ["heaviest", "Heaviest"],
    ...(found.pattern ? [["search", "Search"]] : []),
  ];
  const tab = ([name, label, count]) => {
    const choose = () => go(view.step, { tab: name });
    return pressed(button("tab", choose, label, count > 0 && el("small", figure(count))), name === view.tab);
  };
  drawHeading();
  drawFamily();
  drawMap(context);
  fill($("tabs"), tabs.map(tab));
  fill($("pane"), PANES[view.tab](context));
}
