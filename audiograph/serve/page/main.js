// The live page. It does one thing at a time: it listens to the microphone, or reads files.
import { Files } from "./files.js";
import { List } from "./list.js";
import { Listening } from "./listening.js";
import { Log } from "./log.js";
import { Refusal, ask } from "./server.js";
import { $, batched, counted, pause, say } from "./show.js";
import { Stage } from "./stage.js";

const redrawList = batched(() => list.draw());
const log = new Log(() => {
  redrawList();
  stage.redraw();
});
const stage = new Stage(log, (event) => {
  list.current = event?.id;
  redrawList();
});
const list = new List(log, (event) => stage.showEvent(event));
let activity, finished = Promise.resolve();

function start(next) {
  activity?.stop();
  activity = next;
  $("listen").textContent = "Stop";
  finished = finished.then(async () => {
    if (!next.isStopped) await next.run();
    if (activity === next) stop();
  });
}

function stop() {
  if (!activity.isStopped) activity.stop();
  activity = undefined;
  $("listen").textContent = "Listen";
}

function open(files) {
  if (!files.length || $("choose").disabled) return;
  if (!(activity instanceof Files)) start(new Files(log, stage));
  activity.waiting.push(...files);
}

$("listen").onclick = ({ detail: clicks }) => {
  if (clicks > 1) return; // a double click counts as one
  if (activity) stop();
  else start(new Listening(log, stage));
};
$("choose").onclick = () => $("file").click();
$("file").onchange = ({ target }) => {
  open([...target.files]);
  target.value = "";
};
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") open([...event.dataTransfer.files]);
  });
}

await log.load();
for (;;) {
  try {
    const model = await (await ask("model")).json();
    stage.setModel(model);
    say(`${counted(model.labels.length, "label")} · ${model.sample_rate / 1000} kHz · ${Math.round(1000 * model.latency)} ms latency`);
    $("listen").disabled = $("choose").disabled = false;
    break;
  } catch (error) {
    say(error.message, true);
    if (error instanceof Refusal) break;
    await pause(2);
  }
}
