// The list of events, with its filter and its buttons.
import { asCsv, asJsonLines } from "./log.js";
import { $, clock, colour, counted, element, scored, setChildren, setText } from "./show.js";

const PAGE = 200; // rows; more are a click away

const inOrder = (a, b) => a.started - b.started || a.onset - b.onset;
// The latest recording comes first, and of the microphone the latest event.
const asListed = (a, b) => b.started - a.started || (a.isLive ? b.onset - a.onset : a.onset - b.onset);

function detail({ file, isLive, onset, offset, score, time, open, cut }) {
  const length = open ? "now" : `${(offset - onset).toFixed(1)} s${cut ? ", cut off" : ""}`;
  const began = new Date(time);
  const today = began.toDateString() === new Date().toDateString();
  const when = isLive ? [today ? began.toLocaleTimeString() : began.toLocaleString(), length] : [`${clock(onset)} – ${clock(offset)}`];
  return [...when, scored(score), ...(isLive ? [] : [file])].join(" · ");
}

function download(lines, name) {
  const href = URL.createObjectURL(new Blob(lines));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export class List {
  most = PAGE;
  rows = new Map(); // by the event's id

  constructor(log, chosen) {
    Object.assign(this, { log, chosen });
    $("filter").oninput = () => this.draw();
    $("more").onclick = () => {
      this.most += 5 * PAGE;
      this.draw();
    };
    $("csv").onclick = () => download(asCsv(this.matching().sort(inOrder)), "events.csv");
    $("save").onclick = () => download(asJsonLines(this.matching().sort(inOrder)), "events.jsonl");
    $("clear").onclick = () => {
      const events = this.matching();
      if (confirm(`Clear ${counted(events.length, "event")}?`)) log.remove(events);
    };
  }

  matching() {
    const wanted = $("filter").value.trim().toLowerCase();
    return [...this.log.events.values()].filter(({ label, file }) => `${label}\n${file}`.toLowerCase().includes(wanted));
  }

  draw() {
    const [events, all] = [this.matching().sort(asListed), this.log.events.size];
    this.rows = new Map(events.slice(0, this.most).map((event) => [event.id, this.row(event)]));
    setChildren($("events"), [...this.rows.values()]);
    setText($("count"), all ? `${events.length < all ? `${events.length} of ` : ""}${counted(all, "event")}` : "No events");
    setText($("more"), `Show more (${events.length - this.most} not shown)`);
    $("more").hidden = events.length <= this.most;
    for (const id of ["csv", "save", "clear"]) $(id).disabled = !events.length;
  }

  row(event) {
    const row = this.rows.get(event.id) ?? element("li", {}, element("button", {}, event.label, element("small")));
    const button = row.firstChild;
    button.onclick = () => this.chosen(event);
    button.style.setProperty("--colour", colour(event.label));
    button.classList.toggle("open", event.open);
    button.ariaCurrent = event.id === this.current;
    setText(button.lastChild, detail(event));
    return row;
  }
}
