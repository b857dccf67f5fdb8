// Sends the microphone or a file to the server, and shows what comes back.
import { View, colour } from "./view.js";

const $ = (id) => document.getElementById(id);
const token = new URLSearchParams(location.hash.slice(1)).get("token") ?? "";
const MOST_LISTED = 500;
let model, view, session, ended = [];

function say(text, isError = false) {
  $("status").textContent = text;
  $("status").classList.toggle("error", isError);
}

const clock = (seconds) => `${Math.floor(seconds / 60)}:${(seconds % 60).toFixed(1).padStart(4, "0")}`;

function showEvent(message) {
  let event = view.events.find(({ label, onset }) => label === message.label && onset === message.onset);
  if (!event) {
    event = { item: document.createElement("li") };
    view.events.push(event);
    $("events").prepend(event.item);
    $("events").children[MOST_LISTED]?.remove();
  }
  const { item, label, onset, offset, score } = Object.assign(event, message);
  const detail = document.createElement("small");
  detail.textContent = `${clock(onset)} – ${offset === null ? "now" : clock(offset)} · ${Math.round(100 * score)}%`;
  item.replaceChildren(label, detail);
  item.classList.toggle("open", offset === null);
  item.style.setProperty("--colour", colour(model.labels.indexOf(label)));
  if (offset !== null) ended.push({ label, onset, offset, score, time: message.time });
  $("save").hidden = !ended.length;
  const open = view.events.filter((each) => each.offset === null).map((each) => each.label);
  $("heard").textContent = open.join(" + ") || "…";
  $("heard").classList.toggle("active", open.length > 0);
}

async function connect(rate) {
  const query = new URLSearchParams({ rate, encoding: "f32le", scores: 1, features: 1, token });
  const socket = new WebSocket(new URL(`stream?${query}`, location.href.replace(/^http/, "ws")));
  const own = (view = new View(model, $("features"), $("scores")));
  const handlers = {
    features: (message) => own.addFeatures(message),
    scores: (message) => own.addScores(message),
    onset: showEvent,
    event: showEvent,
    error: ({ message }) => say(message, true),
    end: ({ seconds }) => say(`Heard ${clock(seconds)}, with ${ended.length} event${ended.length === 1 ? "" : "s"}.`),
  };
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if (view === own) handlers[message.type]?.(message);
  };
  await new Promise((resolve, reject) => {
    socket.onopen = resolve;
    socket.onerror = () => reject(new Error("The server does not answer."));
  });
  return socket;
}

// `open` gives an audio node, and how to release it.
async function start(description, open) {
  stop();
  const context = new AudioContext();
  const own = (session = { context });
  try {
    await context.audioWorklet.addModule("page/capture.js");
    const { source, release } = await open(context);
    Object.assign(own, { release, socket: await connect(context.sampleRate) });
    if (session !== own) return stop(own);
    const capture = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
    capture.port.onmessage = ({ data }) => {
      if (session !== own) return;
      own.socket.send(data);
      $("level").value = 20 * Math.log10(Math.max(1e-3, ...data.map(Math.abs)));
    };
    own.socket.onclose = ({ code }) => {
      if (session === own && code !== 1008 && code !== 1013) say("The connection was lost.", true);
      stop(own);
    };
    source.onended = () => stop(own);
    source.connect(capture);
    source.start?.();
    ended = [];
    $("events").replaceChildren();
    $("heard").textContent = "…";
    $("listen").textContent = "Stop";
    say(description);
  } catch (error) {
    stop(own);
    say(error.message, true);
  }
}

function stop(own = session) {
  own?.release?.();
  if (own?.socket?.readyState === WebSocket.OPEN) own.socket.send("end");
  if (own && own.context.state !== "closed") own.context.close();
  if (own !== session) return;
  session = undefined;
  $("listen").textContent = "Listen";
  $("level").value = -60;
}

const listen = () => navigator.mediaDevices
  ? start("Listening to the microphone", async (context) => {
    // The browser's voice processing would remove the very sounds that are listened for.
    const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
    const stream = await navigator.mediaDevices.getUserMedia({ audio });
    return { source: context.createMediaStreamSource(stream), release: () => stream.getTracks().forEach((track) => track.stop()) };
  })
  : say("Browsers give audio only to pages on localhost or HTTPS.", true);

const play = (file) => file && start(`Playing ${file.name}`, async (context) => {
  const source = new AudioBufferSourceNode(context, { buffer: await context.decodeAudioData(await file.arrayBuffer()) });
  source.connect(context.destination);
  return { source };
});

$("listen").onclick = () => (session ? stop() : listen());
$("choose").onclick = () => $("file").click();
$("file").onchange = ({ target }) => {
  play(target.files[0]);
  target.value = "";
};
$("save").onclick = () => {
  const href = URL.createObjectURL(new Blob(ended.map((event) => `${JSON.stringify(event)}\n`)));
  Object.assign(document.createElement("a"), { href, download: "events.jsonl" }).click();
};
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") play(event.dataTransfer.files[0]);
  });
}

const answer = await fetch("model", { headers: { Authorization: `Bearer ${token}` } });
if (answer.ok) {
  model = await answer.json();
  view = new View(model, $("features"), $("scores"));
  say(`${model.labels.length} labels · ${model.sample_rate / 1000} kHz · ${Math.round(1000 * model.latency)} ms latency`);
  requestAnimationFrame(function redraw() {
    view.draw();
    requestAnimationFrame(redraw);
  });
} else {
  say("Add #token=… to this page's address, and reload.", true);
  $("listen").disabled = $("choose").disabled = true;
}
