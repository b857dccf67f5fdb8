// The review page: takes a verdict for one row of a table after another.
import { ordered } from "./order.js";
import { ask } from "./server.js";
import { $, clock, colour, counted, element, notify, say, scored, setText } from "./show.js";
import { Viewer } from "./viewer.js";

const LISTED = 100; // rows on each side of the current one
const AHEAD = 2; // rows whose audio is fetched before it is needed

const viewer = new Viewer();
const undoable = []; // rows, each with the verdict that it had
let table, queue, current, saving = Promise.resolve(), unsaved = 0;

const where = ({ file, onset, offset, score }) => [`${clock(onset)} – ${clock(offset)}`, ...(score === null ? [] : [scored(score)]), file].join(" · ");
const badge = ({ verdict }) => element("b", { className: `verdict ${verdict === "yes" || verdict === "no" ? verdict : "other"}` }, verdict);

function draw() {
  const place = queue.indexOf(current);
  const first = Math.max(0, place - LISTED);
  $("events").replaceChildren(...queue.slice(first, place + LISTED).map((row) => {
    const button = element("button", { onclick: () => show(row), ariaCurrent: row === current }, row.label, badge(row), element("small", {}, where(row)));
    button.style.setProperty("--colour", colour(row.label));
    return element("li", {}, button);
  }));
  const [list, shown] = [$("events").parentNode, $("events").children[place - first]];
  list.scrollTop = shown.offsetTop - $("events").offsetTop - list.clientHeight / 3;
  $("heard").replaceChildren(`${current.label}?`, badge(current));
  setText($("where"), `${place + 1} of ${queue.length} · ${where(current)}`);
  const reviewed = queue.filter(({ verdict }) => verdict).length;
  say(`${table.name}: ${reviewed} of ${counted(queue.length, "event")} reviewed. ${unsaved ? "Saving…" : reviewed ? "All are saved." : ""}`);
  Object.assign($("progress"), { hidden: false, value: reviewed / queue.length });
  $("previous").disabled = place === 0;
  $("next").disabled = place === queue.length - 1;
  $("undo").disabled = !undoable.length;
}

function show(row) {
  if (!row) return;
  if (!queue.includes(row)) {
    $("label").selectedIndex = 0;
    arrange(row);
    return;
  }
  current = row;
  draw();
  viewer.show(row).catch((error) => notify(error.message));
  for (const next of unreviewed().slice(0, AHEAD)) viewer.load(next);
}

// Those after the current row come first.
function unreviewed() {
  const place = queue.indexOf(current);
  return [...queue.slice(place + 1), ...queue.slice(0, place)].filter(({ verdict }) => !verdict);
}

function arrange(row) {
  const { selectedIndex, value } = $("label");
  queue = ordered(table.rows.filter(({ label }) => !selectedIndex || label === value), $("order").value);
  show(row ?? queue.find(({ verdict }) => !verdict) ?? queue[0]);
}

// The page moves on at once. If the server fails to save, it comes back.
function save(row, verdict) {
  const body = JSON.stringify({ verdict });
  row.saved ??= row.verdict;
  row.verdict = verdict;
  unsaved++;
  saving = saving.then(async () => {
    try {
      row.verdict = row.saved = (await (await ask(`rows/${row.id}/verdict`, { method: "PUT", body }, 60)).json()).verdict;
    } catch (error) {
      row.verdict = row.saved;
      notify(`The verdict was not saved. ${error.message}`);
      show(row);
    }
    unsaved--;
    draw();
  });
}

function judge(verdict) {
  undoable.push([current, current.verdict]);
  save(current, verdict);
  const [next] = unreviewed();
  if (next) show(next);
  else draw();
}

function undo() {
  const [row, verdict] = undoable.pop();
  save(row, verdict);
  show(row);
}

function offer(label) {
  if (![...$("labels").options].some(({ value }) => value === label)) $("labels").append(element("option", { value: label }));
}

function relabel(submit) {
  submit.preventDefault();
  const typed = $("other").value.trim();
  if (!typed) return $("other").focus();
  // A slip of the shift key must not make a second label.
  const label = [...$("labels").options].find(({ value }) => value.toLowerCase() === typed.toLowerCase())?.value ?? typed;
  offer(label);
  $("other").value = "";
  $("other").blur();
  judge(label);
}

const KEYS = { y: "yes", n: "no", u: "undo", " ": "play", arrowleft: "previous", arrowright: "next" };

function pressed(press) {
  const key = press.key.toLowerCase();
  if (key === "escape") press.target.blur();
  if (press.ctrlKey || press.metaKey || press.altKey || press.target.matches("input") || !(key in KEYS || key === "l")) return;
  press.preventDefault();
  if (key === "l") $("other").focus();
  else if (!press.repeat || key.startsWith("arrow")) $(KEYS[key]).click(); // a key that is held judges only once
}

function start() {
  const labels = [...new Set(table.rows.map(({ label }) => label))].sort();
  $("label").append(element("option", {}, "All labels"), ...labels.map((label) => element("option", { value: label }, label)));
  new Set([...labels, ...table.rows.map(({ verdict }) => verdict).filter((verdict) => !["", "yes", "no"].includes(verdict))]).forEach(offer);
  if (table.rows.every(({ score }) => score === null)) Object.assign($("order"), { value: "table", disabled: true });
  $("label").onchange = $("order").onchange = () => arrange();
  $("yes").onclick = () => judge("yes");
  $("no").onclick = () => judge("no");
  $("undo").onclick = undo;
  $("verdicts").onsubmit = relabel;
  $("previous").onclick = () => show(queue[queue.indexOf(current) - 1]);
  $("next").onclick = () => show(queue[queue.indexOf(current) + 1]);
  addEventListener("keydown", pressed);
  addEventListener("beforeunload", (leaving) => unsaved && leaving.preventDefault());
  for (const part of document.querySelectorAll("main > *")) part.hidden = false;
  arrange();
}

try {
  table = await (await ask("rows", {}, 120)).json();
  start();
} catch (error) {
  say(error.message, true);
}
