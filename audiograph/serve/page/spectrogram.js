// A picture of samples. Its frequencies rise as the square of the height, which gives low sounds more room.
import { shaded } from "./picture.js";

const COLUMNS = 1000;
export const ROWS = 256;
const LEAST_DECIBELS = 30; // between the darkest shade and the brightest, so that noise stays dark
const MOST_DECIBELS = 80;

// The power in each bin of a frame, by a radix-2 FFT.
function spectrum(frame, { cosines, sines, reversed }) {
  const size = frame.length;
  const [real, imaginary] = [reversed.map((index) => frame[index]), new Float32Array(size)];
  for (let half = 1; half < size; half *= 2) {
    for (let start = 0; start < size; start += 2 * half) {
      for (let step = 0; step < half; step++) {
        const a = start + step, b = a + half, turn = (step * size) / (2 * half);
        const re = real[b] * cosines[turn] + imaginary[b] * sines[turn];
        const im = imaginary[b] * cosines[turn] - real[b] * sines[turn];
        real[b] = real[a] - re;
        imaginary[b] = imaginary[a] - im;
        real[a] += re;
        imaginary[a] += im;
      }
    }
  }
  return real.subarray(0, size / 2).map((re, bin) => re ** 2 + imaginary[bin] ** 2);
}

function tablesFor(bits) {
  const table = (value) => Float32Array.from({ length: 2 ** bits }, (_, index) => value(index));
  const angle = (index) => (2 * Math.PI * index) / 2 ** bits;
  return {
    cosines: table((index) => Math.cos(angle(index))),
    sines: table((index) => Math.sin(angle(index))),
    reversed: table((index) => parseInt([...index.toString(2).padStart(bits, "0")].reverse().join(""), 2)),
    hann: table((index) => 0.5 - 0.5 * Math.cos(angle(index))),
  };
}

const TABLES = { 9: tablesFor(9), 10: tablesFor(10) };
const tablesAt = (rate) => TABLES[rate > 24000 ? 10 : 9];

export const hertzAt = (share, rate) => (rate / 2) * share ** 2;

// The decibels in each row, from `first` to `last`: the loudest of as many frames as fit, so that no click is missed.
export function column(samples, rate, first, last) {
  const tables = tablesAt(rate);
  const size = tables.hann.length;
  const binAt = (row) => Math.floor((size / 2) * (row / ROWS) ** 2);
  const [rows, frames] = [new Float32Array(ROWS), Math.ceil((last - first) / (size / 2))];
  for (let frame = 0; frame < frames; frame++) {
    const start = Math.round(first + ((frame + 0.5) * (last - first)) / frames - size / 2);
    const powers = spectrum(tables.hann.map((weight, index) => weight * (samples[start + index] ?? 0)), tables);
    for (let row = 0; row < ROWS; row++) {
      const [low, high] = [binAt(row), binAt(row + 1)];
      for (let bin = low; bin < Math.max(low + 1, high); bin++) rows[row] = Math.max(rows[row], powers[bin]);
    }
  }
  return rows.map((power) => 10 * Math.log10(power + 1e-12));
}

export function spectrogram(samples, rate) {
  const step = samples.length / COLUMNS;
  const columns = Array.from({ length: COLUMNS }, (_, x) => column(samples, rate, x * step, (x + 1) * step));
  const loudest = Math.max(...columns.map((rows) => Math.max(...rows)));
  const medians = columns.map((rows) => rows.toSorted()[ROWS / 2]).sort((a, b) => a - b);
  const low = Math.max(medians[COLUMNS / 4] - 5, loudest - MOST_DECIBELS);
  const image = new OffscreenCanvas(COLUMNS, ROWS);
  image.getContext("2d").putImageData(shaded(columns, low, Math.max(loudest, low + LEAST_DECIBELS)), 0, 0);
  return { image, hertz: (share) => hertzAt(share, rate) };
}
