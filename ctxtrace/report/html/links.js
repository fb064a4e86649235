// Keeps the view in the address, as "#step=7&view=reply&q=refund&hit=3", so that links and Back work.

// Moves of one series, such as stepping or typing, share an entry in the history. Other moves get one each.
let lastSeries = null;
// Browsers limit how often the address may change, and a held key would pass that limit.
let isKeyHeld = false;

function addressOfView() {
  const { step, tab, place, hit, bySize, shares } = view;
  const parts = {
    step: step.number,
    view: tab !== "context" && tab,
    section: place !== null && place + 1,
    q: found.pattern && found.words,
    hit: hit && hit.index + 1,
    sort: bySize && "size",
    scale: shares && "shares",
  };
  return `#${new URLSearchParams(Object.entries(parts).filter(([, value]) => value))}`;
}

// Writes the view into the current entry of the history.
function amendLink() {
  if (!isKeyHeld && addressOfView() !== location.hash) history.replaceState(null, "", addressOfView());
}

// Writes the view into a new entry of the history, unless it goes on with the series of the last move.
function linkMove(series) {
  if (series === "link" || (series && series === lastSeries)) amendLink();
  else if (!isKeyHeld && addressOfView() !== location.hash) history.pushState(null, "", addressOfView());
  lastSeries = series;
}

// Shows what the address asks for. A part that names nothing in this run is passed over.
function followLink() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const indexOf = (name) => (/^[1-9]\d*$/.test(asked.get(name)) ? Number(asked.get(name)) - 1 : null);
  searchFor(($("search").value = asked.get("q") ?? ""));
  view.bySize = asked.get("sort") === "size";
  view.shares = asked.get("scale") === "shares";
  const hit = indexOf("hit");
  if (hit !== null && hit < found.total) return showHit(hit, "link");
  const step = run.steps[indexOf("step")] ?? view.step ?? stepAt(run.opening);
  const tab = Object.keys(PANES).find((name) => name === asked.get("view")) ?? "context";
  go(step, { tab, place: indexOf("section"), series: "link" });
}

addEventListener("popstate", followLink);
addEventListener("keydown", (event) => (isKeyHeld = event.repeat));
for (const release of ["keyup", "blur"]) addEventListener(release, () => ((isKeyHeld = false), amendLink()));
