// Helpers that format text and build elements. A trace's text becomes text nodes here, and never markup.

const UNSAFE = new RegExp(run.unsafe, "gu");
const CHARACTERS_SHOWN = 20000;
const MOST_MARKS = 500;

const escaped = (character) => {
  const code = character.charCodeAt(0).toString(16);
  return code.length <= 2 ? `\\x${code.padStart(2, "0")}` : `\\u${code.padStart(4, "0")}`;
};
const visible = (text) => text.replaceAll("\r\n", "\n").replace(UNSAFE, escaped);

const figures = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const figure = (number) => figures.format(number);
const short = (number) => compact.format(number).replace("K", "k");
const signed = (number) => (number < 0 ? "−" : "+") + figure(Math.abs(number));
const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
const counted = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;
const stepSpan = (first, last) => (first === last ? `step ${first}` : `steps ${first}–${last}`);
const totalOf = (step) => `${step.estimated ? "~" : ""}${figure(step.total)} tokens`;

// Replaces a node's children. Arrays are flattened, strings are made visible, and falsy children are left out.
function fill(node, ...children) {
  const content = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child) content.append(typeof child === "string" ? visible(child) : child);
  }
  node.replaceChildren(content);
  return node;
}

// Makes an HTML element from a tag with classes, and children as for `fill`: el("p.quiet", "words", [more]).
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return fill(node, children);
}

// Makes an SVG element.
function shape(tag, attributes, ...children) {
  const node = document.createElementNS($("curve").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return fill(node, children);
}

const button = (name, onclick, ...children) => Object.assign(el(`button.${name}`, children), { onclick });
const titled = (node, title) => Object.assign(node, { title: visible(title) });

function pressed(node, is) {
  node.setAttribute("aria-pressed", is);
  return node;
}

// Gives a node a source's colour, as the CSS variable --source.
function tinted(node, source) {
  node.style.setProperty("--source", run.colours[source]);
  return node;
}

// Draws at most `most` items, then a button that draws more.
function some(items, draw, most, from = 0) {
  const rest = items.length - from - most;
  const showMore = (event) =>
    event.currentTarget.replaceWith(fill(document.createDocumentFragment(), next()));
  const next = () => some(items, draw, 200, from + most);
  return [
    items.slice(from, from + most).map(draw),
    rest > 0 && button("more", showMore, `${figure(rest)} more`),
  ];
}

// A pattern that finds the words in any case and spacing: "a+b" matches "A + B". Null if they are blank.
function patternOf(words) {
  const parts = words.slice(0, 300).match(/\w+|\S/gu);
  return (
    parts && new RegExp(parts.map((part) => part.replace(/[\\^$.*+?()[\]{}|]/, "\\$&")).join("\\s*"), "giu")
  );
}

const isHit = (text) => view.pattern !== null && text.search(view.pattern) >= 0;

// A slice of a text that does not cut a surrogate pair in two.
function cut(text, start, end) {
  const edge = (at) => (at > 0 && text.codePointAt(at - 1) > 0xffff ? at + 1 : Math.max(0, at));
  return text.slice(edge(start), edge(end));
}

// A stretch of a text as strings and <mark> elements, with a mark for each match of `view.pattern` in it.
// The match at the offset `current` is the hit being shown.
function marked(text, start = 0, end = text.length, current = null) {
  const parts = [];
  let done = start;
  for (const { 0: words, index } of view.pattern ? text.matchAll(view.pattern) : []) {
    if (index >= end) break;
    if (index < start || (parts.length > MOST_MARKS && index !== current)) continue;
    parts.push(cut(text, done, index), el(index === current ? "mark.current" : "mark", words));
    done = index + words.length;
  }
  return [...parts, cut(text, done, end)];
}

// A box that shows a text. A long one is shown a page at a time, starting near the offset `current` or else
// the first match.
function textBox(text, current = null) {
  const box = el("div.text");
  const show = (start) => {
    const end = start + CHARACTERS_SHOWN;
    const turn = (label, to) => button("more", () => show(to), label);
    const where = `characters ${figure(start + 1)}–${figure(Math.min(end, text.length))} of ${figure(text.length)}`;
    const pages = el(
      "div.pages",
      el("span.quiet", where),
      start > 0 && turn("Earlier", Math.max(0, start - CHARACTERS_SHOWN)),
      end < text.length && [turn("Later", end), turn("End", text.length - CHARACTERS_SHOWN)],
    );
    const page = el("pre", text ? marked(text, start, end, current) : el("span.quiet", "(empty)"));
    fill(box, page, text.length > CHARACTERS_SHOWN && pages);
    if (page.querySelector(".current")) return; // `go` scrolls to that
    requestAnimationFrame(() => page.scrollTo(0, (page.querySelector("mark")?.offsetTop ?? 0) - 80));
  };
  const hit = current ?? (view.pattern ? text.search(view.pattern) : 0);
  show(hit < CHARACTERS_SHOWN - 500 || text.length <= CHARACTERS_SHOWN ? 0 : hit - 500);
  return box;
}
