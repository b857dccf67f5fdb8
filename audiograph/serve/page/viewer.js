// Shows and plays one row of a table, from its own recording.
import { drawPicture, timeUnder } from "./picture.js";
import { MARGIN, Player } from "./player.js";
import { ask } from "./server.js";
import { $, batched, setText } from "./show.js";
import { spectrogram } from "./spectrogram.js";

const KEPT = 12; // stretches

export class Viewer {
  redraw = batched(() => this.draw());
  player = new Player(this.redraw);
  stretches = new Map(); // promises, by the row's id

  constructor() {
    $("picture").onclick = (click) => this.stretch && this.play(timeUnder(click, this.stretch), Infinity);
    $("play").onclick = () => (this.player.time === undefined ? this.play() : this.player.stop());
    new ResizeObserver(this.redraw).observe($("picture"));
  }

  load({ id }) {
    if (!this.stretches.has(id)) {
      this.stretches.set(id, ask(`rows/${id}/audio`, {}, 120).then(async (answer) => {
        const [rate, from] = ["X-Sample-Rate", "X-Start"].map((name) => Number(answer.headers.get(name)));
        const samples = new Float32Array(await answer.arrayBuffer());
        return { samples, rate, from, to: from + samples.length / rate };
      }));
      this.stretches.get(id).catch(() => this.stretches.delete(id)); // so that it is tried again
      if (this.stretches.size > KEPT) this.stretches.delete(this.stretches.keys().next().value);
    }
    return this.stretches.get(id);
  }

  async show(row) {
    Object.assign(this, { row, stretch: undefined });
    this.player.stop();
    const stretch = await this.load(row);
    if (this.row !== row) return;
    this.stretch = stretch;
    stretch.picture ??= spectrogram(stretch.samples, stretch.rate);
    this.redraw();
    if (navigator.userActivation?.hasBeenActive) this.play(); // before that, a browser plays nothing
  }

  play(from = this.row.onset - MARGIN, to = this.row.offset + MARGIN) {
    if (!this.stretch) return;
    const { samples, rate, from: start } = this.stretch;
    from = Math.max(from, start);
    this.player.play(samples.subarray((from - start) * rate, (to - start) * rate), rate, from);
  }

  draw() {
    const { stretch, row, player } = this;
    if (stretch) drawPicture($("picture"), stretch.picture, stretch, { marked: row, playhead: player.time });
    else $("picture").getContext("2d").reset();
    setText($("play"), player.time === undefined ? "Play" : "Stop");
    $("play").disabled = !stretch;
  }
}
