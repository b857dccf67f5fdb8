// A picture of the last seconds of a model's features, as they arrive.
import { shaded } from "./picture.js";
import { ROWS, column, hertzAt } from "./spectrogram.js";

export const LIVE_SECONDS = 12;

export class Features {
  low = Infinity;
  high = -Infinity;

  constructor({ rate, count, hertz }) {
    this.rate = rate;
    this.image = new OffscreenCanvas(Math.ceil(LIVE_SECONDS * rate), count);
    if (hertz.length) this.hertz = (share) => hertz[Math.floor(share * hertz.length)];
  }

  add({ time, values }) {
    const all = Float32Array.from(values.flat()).sort();
    this.low = Math.min(this.low, all[all.length >> 2]);
    this.high = Math.max(this.high, all.at(-1));
    const range = Math.max(this.high - this.low, Math.abs(this.low), 1e-6);
    const pen = this.image.getContext("2d");
    pen.drawImage(this.image, -values.length, 0);
    pen.putImageData(shaded(values, this.low, this.low + range), this.image.width - values.length, 0);
    this.end = time + values.length / this.rate;
  }
}

// In their place for a model that gives none, such as an exported one.
export class LiveSpectrogram extends Features {
  constructor(sampleRate, block) {
    super({ rate: sampleRate / block, count: ROWS, hertz: [] });
    this.sampleRate = sampleRate;
    this.hertz = (share) => hertzAt(share, sampleRate);
  }

  hear(samples) {
    const middle = samples.length / 2;
    this.add({ time: this.end ?? 0, values: [[...column(samples, this.sampleRate, middle - 1, middle + 1)]] });
  }
}
