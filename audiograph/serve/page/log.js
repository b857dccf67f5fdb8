// The events that were heard. They are kept in the browser until the user clears them.
import { notify } from "./show.js";

const COLUMNS = ["file", "label", "onset", "offset", "score", "time"]; // those of `audiograph run`

const done = (request) => new Promise((resolve, reject) => {
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

async function openDatabase() {
  const request = indexedDB.open(`audiograph ${location.pathname}`);
  request.onupgradeneeded = () => request.result.createObjectStore("events", { keyPath: "id" });
  return done(request);
}

const database = openDatabase();

async function stored(action) {
  try {
    return await done(action((await database).transaction("events", "readwrite").objectStore("events")));
  } catch {
    notify("This browser does not let the page keep its events, so save them before you reload.");
  }
}

// An event that is `open` still sounds, and its `offset` is as far as it has been heard.
// One that is `cut` was open when the connection or the page went.
export class Log {
  events = new Map();

  constructor(changed) {
    this.changed = changed;
  }

  async load() {
    for (const event of (await stored((store) => store.getAll())) ?? []) {
      this.events.set(event.id, { ...event, open: false, cut: event.open || event.cut });
    }
    this.changed();
  }

  add({ id: recording, name: file, started, isLive, seconds }, { label, onset, offset, score, time }) {
    const id = JSON.stringify([recording, label, onset]);
    const event = { id, recording, file, started, isLive, label, onset, offset: offset ?? seconds, score, time };
    this.put({ ...event, open: offset === null });
  }

  // Lengthens a recording's open events to all that it has heard.
  extend(recording, changes = {}) {
    for (const event of this.of(recording)) if (event.open) this.put({ ...event, offset: recording.seconds, ...changes });
  }

  cut(recording) {
    this.extend(recording, { open: false, cut: true });
  }

  put(event) {
    this.events.set(event.id, event);
    stored((store) => store.put(event));
    this.changed();
  }

  remove(events) {
    for (const { id } of events) this.events.delete(id);
    stored((store) => events.map(({ id }) => store.delete(id)).at(-1));
    this.changed();
  }

  of(recording) {
    return [...this.events.values()].filter((event) => event.recording === recording.id);
  }
}

function cell(value = "") {
  const text = typeof value === "string" ? value.replace(/^'*[=+\-@\t\r]/, "'$&") : String(value); // never a formula
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export const asCsv = (events) => [COLUMNS, ...events.map((event) => COLUMNS.map((name) => cell(event[name])))].map((cells) => `${cells}\n`);
export const asJsonLines = (events) => events.map((event) => `${JSON.stringify(event, COLUMNS)}\n`);
