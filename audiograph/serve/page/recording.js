// What the page has heard of one file, or of one connection of the microphone: its audio, levels and scores.
export const AROUND = 1.5; // seconds that are shown on each side of an event
const MOST_RECORDINGS = 20;
const MOST_BYTES = 2 ** 27; // of all their audio
const LATEST_SECONDS = 60; // are always kept, since their events may be still to come
const LIVE_SCORE_SECONDS = 1800;
const LEVELS_A_SECOND = 20;

export const recordings = new Map(); // by id, the oldest first

export class Recording {
  audio = new Map(); // a second's 16-bit samples, by its number
  length = 0;
  levels = [];
  scores = []; // for each frame, a byte for each of the model's reported labels
  scoresFrom = 0;
  started = Date.now();

  constructor({ id, name, model, rate, isLive }) {
    Object.assign(this, { id, name, model, rate, isLive });
    recordings.delete(id);
    recordings.set(id, this);
    if (recordings.size > MOST_RECORDINGS) recordings.delete(recordings.keys().next().value);
  }

  get seconds() {
    return this.length / this.rate;
  }

  get bytes() {
    return 2 * this.rate * this.audio.size;
  }

  addAudio(samples) {
    while (samples.length) {
      const [second, filled] = [Math.floor(this.length / this.rate), this.length % this.rate];
      const part = samples.subarray(0, this.rate - filled);
      if (!filled) this.audio.set(second, new Int16Array(this.rate));
      this.audio.get(second).set(part, filled);
      for (let index = 0; index < part.length; index++) {
        const step = Math.floor(((this.length + index) * LEVELS_A_SECOND) / this.rate);
        this.levels[step] = Math.max(this.levels[step] ?? 0, Math.abs(part[index]));
      }
      this.length += part.length;
      samples = samples.subarray(part.length);
    }
  }

  addScores(time, frames) {
    const { rate } = this.model.scores;
    if (!this.scores.length) this.scoresFrom = time;
    for (const frame of frames) this.scores.push(frame);
    if (this.isLive && this.scores.length > 1.1 * LIVE_SCORE_SECONDS * rate) {
      this.scoresFrom += this.scores.splice(0, Math.ceil(0.1 * LIVE_SCORE_SECONDS * rate)).length / rate;
    }
  }

  has(time) {
    return this.audio.has(Math.floor(Math.min(time, this.seconds - 1e-6)));
  }

  // From -1 to 1. What is no longer kept is silent.
  samples(from, to) {
    const start = Math.round(from * this.rate);
    return new Float32Array(Math.max(0, Math.round(to * this.rate) - start)).map((_, index) => {
      const second = this.audio.get(Math.floor((start + index) / this.rate));
      return second ? second[(start + index) % this.rate] / 2 ** 15 : 0;
    });
  }

  // The highest level, from 0 to 1, in each of `count` equal parts of a span.
  levelsIn({ from, to }, count) {
    return peaks((step) => this.levels[step], from * LEVELS_A_SECOND, to * LEVELS_A_SECOND, count).map((level) => level / 2 ** 15);
  }

  // The same for a label's score.
  scoresIn({ from, to }, count, label) {
    const column = this.model.reported.indexOf(label);
    const frameAt = (time) => (time - this.scoresFrom) * (this.model.scores?.rate ?? 0);
    return peaks((frame) => this.scores[frame]?.[column], frameAt(from), frameAt(to), count).map((score) => score / 255);
  }

  // Frees the oldest seconds that are not `spared`, and returns how many `bytes` are still to free.
  forget(bytes, spared) {
    for (const second of this.audio.keys()) {
      if (bytes <= 0 || second > this.seconds - LATEST_SECONDS) break;
      if (!spared.has(second) && this.audio.delete(second)) bytes -= 2 * this.rate;
    }
    return bytes;
  }
}

function peaks(valueAt, first, last, count) {
  const size = (last - first) / count;
  return Array.from({ length: count }, (_, part) => {
    let peak = 0;
    for (let index = Math.floor(first + part * size); index < first + (part + 1) * size; index++) peak = Math.max(peak, valueAt(index) ?? 0);
    return peak;
  });
}

function secondsAround(events) {
  const seconds = new Set();
  for (const { onset, offset } of events) {
    for (let second = Math.floor(onset - AROUND); second < offset + AROUND; second++) seconds.add(second);
  }
  return seconds;
}

// Keeps memory bounded. The audio around events goes last.
export function forgetOldAudio(eventsOf) {
  const all = [...recordings.values()];
  const bytes = all.reduce((sum, recording) => sum + recording.bytes, 0);
  if (bytes <= MOST_BYTES) return;
  let excess = bytes - 0.9 * MOST_BYTES;
  for (const recording of all) excess = recording.forget(excess, secondsAround(eventsOf(recording)));
  for (const recording of all) excess = recording.forget(excess, new Set());
}
