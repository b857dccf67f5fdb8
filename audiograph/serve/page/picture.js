// Draws a sound over time. A picture is `{ image, hertz }`, where `hertz(share)` is the frequency at that height.
import { clock, colour } from "./show.js";

const STOPS = [[20, 24, 39], [66, 28, 110], [170, 52, 122], [247, 112, 92], [254, 196, 136], [252, 253, 200]];
const AXIS = 20; // pixels
const TICKS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600]; // seconds

const SHADES = Array.from({ length: 256 }, (_, step) => {
  const position = (step / 256) * (STOPS.length - 1);
  const [low, high] = STOPS.slice(Math.floor(position));
  return [...low.map((value, channel) => value + (high[channel] - value) * (position % 1)), 255];
});

const frequency = (hertz) => (hertz < 1000 ? `${Math.round(hertz)} Hz` : `${(hertz / 1000).toFixed(1)} kHz`);

// Each column runs from the bottom up. `low` and `high` are the values of the darkest and the brightest shade.
export function shaded(columns, low, high) {
  const image = new ImageData(columns.length, columns[0].length);
  columns.forEach((column, x) => column.forEach((value, y) => {
    const step = Math.max(0, Math.min(255, Math.floor((256 * (value - low)) / (high - low))));
    image.data.set(SHADES[step], 4 * ((image.height - 1 - y) * image.width + x));
  }));
  return image;
}

// Clears a canvas, and gives a pen that counts in CSS pixels. `x` is where a time of the span lies.
export function penFor(canvas, { from, to }) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  return { pen, width, height, x: (time) => (width * (time - from)) / (to - from) };
}

export const timeUnder = ({ offsetX, target }, { from, to }) => from + ((to - from) * offsetX) / target.clientWidth;

// `marked` is an event to frame, and `playhead` a time.
export function drawPicture(canvas, picture, span, { marked, playhead } = {}) {
  const { pen, width, height, x } = penFor(canvas, span);
  const floor = height - AXIS;
  if (picture) pen.drawImage(picture.image, 0, 0, width, floor);
  pen.fillStyle = "#a9b0c7";
  const tick = TICKS.find((seconds) => x(seconds) - x(0) >= 70) ?? span.to;
  for (let count = Math.ceil(Math.max(0, span.from) / tick); count * tick < span.to; count++) {
    const [left, text] = [x(count * tick), clock(count * tick, tick < 1 ? 1 : 0)];
    pen.fillRect(left, floor, 1, 14);
    if (left + 4 + pen.measureText(text).width < width) pen.fillText(text, left + 4, floor + 14);
  }
  for (const share of picture?.hertz ? (floor < 140 ? [0.2, 0.8] : [0.1, 0.37, 0.63, 0.9]) : []) {
    const [text, y] = [frequency(picture.hertz(share)), (1 - share) * floor];
    pen.fillStyle = "#0b0d17b0";
    pen.fillRect(0, y - 9, pen.measureText(text).width + 10, 17);
    pen.fillStyle = "#e8ebf4";
    pen.fillText(text, 5, y + 4);
  }
  if (marked) {
    Object.assign(pen, { strokeStyle: colour(marked.label), lineWidth: 2 });
    pen.strokeRect(x(marked.onset), 1, x(marked.offset ?? span.to) - x(marked.onset), floor - 2);
  }
  if (playhead !== undefined) {
    pen.fillStyle = "white";
    pen.fillRect(x(playhead) - 1, 0, 2, floor);
  }
}

// For a span that is too long for a spectrogram. The levels run from 0 to 1.
export function waveform(levels) {
  const height = 256;
  const pen = new OffscreenCanvas(levels.length, height).getContext("2d");
  const loudest = Math.max(1e-3, ...levels);
  pen.fillStyle = "#f7705c";
  levels.forEach((level, x) => {
    const size = Math.max(1, (0.95 * height * level) / loudest);
    pen.fillRect(x, (height - size) / 2, 1, size);
  });
  return { image: pen.canvas };
}
