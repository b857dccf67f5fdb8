// Draws the last seconds of features, scores and events.
const SECONDS = 12;
const MARGIN = 124;
const LANES = 12;
const LEAST_SCORE = 0.2; // of a label that sounds
const STOPS = [[20, 24, 39], [66, 28, 110], [170, 52, 122], [247, 112, 92], [254, 196, 136], [252, 253, 200]];

export const colour = (index, alpha = 1) => `hsl(${(20 + index * 137.5) % 360} 85% 68% / ${alpha})`;

function shade(share) {
  const position = Math.min(Math.max(share, 0), 0.999) * (STOPS.length - 1);
  const index = Math.floor(position);
  return STOPS[index].map((low, channel) => low + (STOPS[index + 1][channel] - low) * (position - index));
}

function fitted(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "13px system-ui, sans-serif";
  pen.textAlign = "right";
  pen.textBaseline = "middle";
  return { pen, width: width - MARGIN, height };
}

export class View {
  scores = [];
  events = [];
  shown = [];
  now = 0;
  low = Infinity;
  high = -Infinity;

  constructor(model, featureCanvas, scoreCanvas) {
    Object.assign(this, { model, featureCanvas, scoreCanvas });
    const reported = new Set(model.reported ?? model.labels);
    this.reported = [...model.labels.keys()].filter((index) => reported.has(model.labels[index]));
    this.chooseLanes();
    const { rate = 1, count = 1 } = model.features ?? {};
    this.picture = new OffscreenCanvas(Math.ceil(SECONDS * rate), count).getContext("2d");
  }

  addFeatures({ time, values }) {
    const bands = values[0].length;
    const image = new ImageData(values.length, bands);
    const all = values.flat().sort((a, b) => a - b);
    this.low = Math.min(this.low, all[all.length >> 2]);
    this.high = Math.max(this.high, all.at(-1));
    const range = Math.max(this.high - this.low, Math.abs(this.low), 1e-6);
    values.forEach((frame, x) => frame.forEach((value, band) => {
      image.data.set([...shade((value - this.low) / range), 255], 4 * ((bands - 1 - band) * values.length + x));
    }));
    this.picture.drawImage(this.picture.canvas, -values.length, 0);
    this.picture.putImageData(image, this.picture.canvas.width - values.length, 0);
    this.now = time + values.length / this.model.features.rate;
  }

  addScores({ time, values }) {
    const { rate } = this.model.scores;
    values.forEach((frame, index) => this.scores.push({ time: time + index / rate, frame }));
    this.scores = this.scores.slice(-Math.ceil(SECONDS * rate));
    this.events = this.events.filter(({ offset }) => offset === null || offset > this.now - SECONDS);
    this.chooseLanes();
  }

  draw() {
    this.drawFeatures(fitted(this.featureCanvas));
    this.drawScores(fitted(this.scoreCanvas));
  }

  drawFeatures({ pen, width, height }) {
    pen.drawImage(this.picture.canvas, MARGIN, 0, width, height);
    const hertz = this.model.features?.hertz ?? [];
    pen.fillStyle = "#939bb4";
    for (const share of hertz.length ? [0.08, 0.36, 0.64, 0.92] : []) {
      pen.fillText(`${hertz[Math.floor(share * hertz.length)]} Hz`, MARGIN - 12, (1 - share) * height);
    }
  }

  // Of many labels, only those that sounded lately. A label keeps its place while it is shown.
  chooseLanes() {
    if (this.reported.length <= LANES) {
      this.shown = this.reported;
    } else {
      const raised = new Set(this.events.map(({ label }) => label));
      const peak = (index) => this.scores.reduce((highest, { frame }) => Math.max(highest, frame[index]), 0);
      const ranks = new Map(this.reported.map((index) => [index, peak(index) + (raised.has(this.model.labels[index]) ? 1 : 0)]));
      const sounding = this.reported.filter((index) => ranks.get(index) >= LEAST_SCORE);
      const best = sounding.sort((a, b) => ranks.get(b) - ranks.get(a)).slice(0, LANES);
      this.shown = [...new Set([...this.shown.filter((index) => best.includes(index)), ...best])];
    }
    const names = this.shown.map((index) => this.model.labels[index]).join(", ");
    this.scoreCanvas.setAttribute("aria-label", `Scores of the last seconds: ${names || "none"}`);
  }

  drawScores({ pen, width, height }) {
    const x = (time) => MARGIN + Math.max(0, width * (1 + (time - this.now) / SECONDS));
    const lane = (height - 8) / Math.max(this.shown.length, Math.min(this.reported.length, LANES / 2));
    this.shown.forEach((index, row) => {
      const label = this.model.labels[index];
      const floor = (row + 1) * lane + 4;
      const own = this.events.filter((event) => event.label === label);
      pen.fillStyle = own.some(({ offset }) => offset === null) ? colour(index) : "#939bb4";
      pen.fillText(label, MARGIN - 12, floor - lane / 2, MARGIN - 20);
      pen.fillStyle = "#252b42";
      pen.fillRect(MARGIN, floor, width, 1);
      pen.fillStyle = colour(index, 0.16);
      for (const { onset, offset } of own) pen.fillRect(x(onset), floor - lane + 2, x(offset ?? this.now) - x(onset), lane - 2);
      if (!this.scores.length) return;
      pen.beginPath();
      pen.moveTo(x(this.scores[0].time), floor);
      for (const { time, frame } of this.scores) pen.lineTo(x(time), floor - frame[index] * (lane - 5));
      pen.lineTo(x(this.scores.at(-1).time), floor);
      pen.fillStyle = colour(index, 0.85);
      pen.fill();
    });
  }
}
