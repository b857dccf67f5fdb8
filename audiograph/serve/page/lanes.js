// A lane of scores for each label. Of many labels, it shows those that sound and those that the user has pinned.
import { penFor, timeUnder } from "./picture.js";
import { $, colour, element, setChildren } from "./show.js";

const LANES = 12;
const LEAST_SCORE = 0.2; // of a label that sounds
const FAINTEST = 0.01; // that is drawn

export class Lanes {
  rows = new Map(); // by label, in the order shown

  // `clicked` gets a time and a label.
  constructor(changed, clicked) {
    Object.assign(this, { changed, clicked, pinned: new Set(remembered("pinned")) });
    $("pin").onchange = ({ target }) => {
      const label = this.labels.find((label) => label.toLowerCase() === target.value.trim().toLowerCase());
      target.setCustomValidity(label || !target.value ? "" : "The model reports no such label.");
      if (!label) return target.reportValidity();
      target.value = "";
      this.pin(label, true);
    };
  }

  setLabels(labels) {
    if (String(labels) === String(this.labels)) return;
    this.labels = labels;
    $("labels").replaceChildren(...labels.map((value) => element("option", { value })));
    $("pin").hidden = labels.length <= LANES;
  }

  pin(label, isPinned) {
    this.pinned[isPinned ? "add" : "delete"](label);
    remembered("pinned", [...this.pinned]);
    this.changed();
  }

  // A label keeps its place while it is shown.
  choose(recording, span, events) {
    const pinned = [...this.pinned].filter((label) => this.labels.includes(label));
    if (this.labels.length <= LANES) return new Set([...pinned, ...this.labels]);
    const raised = new Set(events.map(({ label }) => label));
    const peaks = this.labels.map((label) => [label, recording?.scoresIn(span, 1, label)[0] ?? 0]);
    const sounding = peaks.filter(([label, peak]) => peak >= LEAST_SCORE && !raised.has(label)).sort((a, b) => b[1] - a[1]);
    const best = [...raised, ...sounding.slice(0, Math.max(0, LANES - raised.size)).map(([label]) => label)];
    return new Set([...pinned, ...[...this.rows.keys()].filter((label) => best.includes(label)), ...best]);
  }

  draw(recording, span, events) {
    this.span = span;
    this.rows = new Map([...this.choose(recording, span, events)].map((label) => [label, this.rows.get(label) ?? this.row(label)]));
    setChildren($("scores"), [...this.rows.values()]);
    for (const [label, { firstChild: name, lastChild: canvas }] of this.rows) {
      const own = events.filter((event) => event.label === label);
      name.ariaPressed = this.pinned.has(label);
      name.style.color = own.some(({ open }) => open) ? colour(label) : "";
      const { pen, width, height, x } = penFor(canvas, span);
      pen.fillStyle = colour(label, 0.22);
      for (const { onset, offset, open } of own) pen.fillRect(x(onset), 0, Math.max(2, x(open ? span.to : offset) - x(onset)), height);
      pen.fillStyle = colour(label, 0.85);
      const scores = recording?.scoresIn(span, width, label) ?? [];
      scores.forEach((score, left) => score > FAINTEST && pen.fillRect(left, height, 1, -score * (height - 3)));
    }
  }

  row(label) {
    const pin = () => this.pin(label, !this.pinned.has(label));
    const canvas = element("canvas", { ariaHidden: true, onclick: (click) => this.clicked(timeUnder(click, this.span), label) });
    return element("li", {}, element("button", { title: `Pin ${label}`, onclick: pin }, label), canvas);
  }
}

// Where the browser allows no storage, pins last until a reload.
function remembered(key, value) {
  try {
    if (value) localStorage.setItem(key, JSON.stringify(value));
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return value;
  }
}
