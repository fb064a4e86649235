// Builds the contents of the tabs: a step's sections, changes and reply, and its lane's heaviest sections.

const ROWS = { whole: 40, first: 5, last: 15, opened: 6 };
const BADGES = { added: "new", edited: "edited", moved: "moved" };

// The offset of the hit being shown, if it is in the row at this place: -1 in its name, and else null.
const hitAt = (place) => (view.hit && place === view.place ? view.hit.offset : null);
const replyLabel = (section) => (section.source === "history" ? "reply" : section.source);

// The summary line of a section's row: source, name, badges, a preview of the text, and an amount.
function heading({ section, source, place }, badges, amount, label = source) {
  const text = textOf(section);
  const hit = view.pattern ? text.search(view.pattern) : -1;
  const start = hit > 24 ? hit - 16 : 0;
  const name = hitAt(place) === -1 ? el("mark.current", section.name) : marked(section.name);
  return [
    el("span.source", label),
    (section.name !== label || isHit(label)) && el("span.name", name),
    badges,
    !/\S/.test(text) && el("span.name.quiet", text ? "(only white space)" : "(empty)"),
    el("span.preview", start > 0 && "…", marked(cut(text, start, start + 200).replace(/\s+/g, " "))),
    el("span.amount", amount),
  ];
}

// A section's text, under the id that pairs a call with its result if it has one.
function sectionBox(section, place) {
  const box = textBox(textOf(section), hitAt(place));
  return section.callId ? el("div", el("p.quiet", `id ${section.callId}`), box) : box;
}

// A collapsible row. Its body is built when it is first opened, and the address names the last one opened.
function fold({ source, place }, head, body, isOpen, onToggle) {
  const row = tinted(el("details.row", el("summary", head)), source);
  const open = () => row.children.length > 1 || row.append(body());
  row.firstChild.onclick = () => {
    open();
    onToggle?.(!row.open);
    if (row.open && place !== view.place) return;
    Object.assign(view, { place: row.open ? null : place, hit: null });
    drawSearchBar();
    amendLink();
  };
  row.classList.toggle("sought", place === view.place);
  row.open = isOpen || place === view.place;
  if (row.open) open();
  return row;
}

// Draws the `first` and `last` few of a long list and the one at `view.place`, with buttons for the rest.
function rowsOf(entries, draw, first = ROWS.whole, last = 0) {
  if (entries.length <= ROWS.whole) return entries.map(draw);
  const end = entries.length - last;
  const at = entries.findIndex(({ place }) => place === view.place);
  const sought = at >= first && at < end ? at : end;
  return [
    some(entries.slice(0, sought), draw, first),
    some(entries.slice(sought, end), draw, 1),
    entries.slice(end).map(draw),
  ];
}

function contextPane(context) {
  const kinds = Map.groupBy(view.step.changes, ([, , place]) => place);
  const draw = (entry) => {
    const { section, source, place, tokens } = entry;
    const badges = kinds.get(place)?.map(([kind]) => el(`span.badge.${kind}`, BADGES[kind]));
    const isOpen = view.opened.get(section) ?? (source === "user" && !view.bySize);
    const remember = (open) => view.opened.set(section, open);
    const head = heading(entry, badges, figure(tokens));
    return fold(entry, head, () => sectionBox(section, place), isOpen, remember);
  };
  const order = (label, bySize) =>
    pressed(
      button("order", () => sortBySize(bySize), label),
      bySize === view.bySize,
    );
  const largestFirst = () => context.toSorted((a, b) => b.tokens - a.tokens);
  return [
    context.length > 1 && el("div.switch", order("In order", false), order("Largest first", true)),
    view.bySize ? rowsOf(largestFirst(), draw) : rowsOf(context, draw, ROWS.first, ROWS.last),
  ];
}

function changesPane(context) {
  const { step } = view;
  if (!step.previous) return el("p.empty", "This step opens its lane, so all of its context is new.");
  if (!step.changes.length)
    return el("p.empty", `Nothing changed since step ${step.previous}, apart from any times and ids.`);
  const earlier = contextOf(stepAt(step.previous));
  const entries = step.changes.map(([kind, was, now, tokens, detail], place) => {
    const { section, source } = context[now] ?? earlier[was];
    return { section, source, place, kind, tokens, detail };
  });
  const hits = new Set(entries.filter(({ section }) => isHit(textOf(section))));
  const draw = (entry, at) => {
    const { section, kind, tokens, detail } = entry;
    const badges = [el(`span.badge.${kind}`, kind), kind === "moved" && el("span.name.quiet", detail)];
    const part = ([tag, words]) => (tag === "same" ? words : el(tag === "note" ? "span.gap" : tag, words));
    const body = () =>
      kind === "edited" ? el("div.text", el("pre", run.edits[detail].map(part))) : sectionBox(section);
    const isOpen = kind === "edited" || (at < ROWS.opened && (kind === "added" || hits.has(entry)));
    const row = fold(entry, heading(entry, badges, tokens ? signed(tokens) : ""), body, isOpen);
    row.classList.add(kind);
    return row;
  };
  return rowsOf([...new Set([...hits, ...entries])], draw);
}

function replyPane() {
  const { reply, error, partial } = view.step;
  const entries = reply.map((number, place) => ({
    section: sections[number],
    source: sections[number].source,
    place,
  }));
  const draw = (entry) => {
    const { section, place } = entry;
    const head = heading(entry, null, figure(section.size), replyLabel(section));
    return fold(entry, head, () => sectionBox(section, place), true);
  };
  return [
    rowsOf(entries, draw),
    partial && el("p.empty.warning", "The reply is partial: its stream ended before the model had finished."),
    error && [el("p.empty.error", "The call failed:"), textBox(error)],
    !reply.length && !error && el("p.empty", "The trace holds no reply for this step."),
  ];
}

// Lists the sections that took the most tokens over all the steps of the lane. Each leads to its first step.
function heaviestPane() {
  const { heaviest } = view.step.lane;
  if (!heaviest.length) return el("p.empty", "This lane has one step, so it sent nothing twice.");
  const draw = ([number, place, steps, carried, cost]) => {
    const context = numbersOf(stepAt(number)).map((each) => sections[each]);
    const section = context[place];
    // A result is previewed by its call, which names the file or the query.
    const call =
      section.callId &&
      context.findLast((other) => other.source === "tool_calls" && other.callId === section.callId);
    const how = `${figure(Math.round(carried / steps))} × ${counted(steps, "step")} = `;
    const amount = [el("span.quiet", how), el("b", figure(carried)), cost && ` · ${cost}`];
    const open = () => go(stepAt(number), { tab: "context", place });
    const head = heading({ section: call || section }, null, amount, section.source);
    return tinted(button("row.hit", open, head), section.source);
  };
  return [
    el("p.empty", "Heaviest to carry in this lane: tokens, times the steps that sent them."),
    heaviest.map(draw),
  ];
}
