// Shows the microphone as it is heard, the whole of a file, or a stretch of either, which it can play.
import { LIVE_SECONDS } from "./features.js";
import { Lanes } from "./lanes.js";
import { drawPicture, timeUnder, waveform } from "./picture.js";
import { MARGIN, Player } from "./player.js";
import { AROUND, recordings } from "./recording.js";
import { $, batched, clock, notify, setText } from "./show.js";
import { spectrogram } from "./spectrogram.js";

const LONGEST_SPECTROGRAM = 60; // seconds
const LONGEST_PLAYED = 300;

export class Stage {
  redraw = batched(() => this.draw());
  player = new Player(batched(() => this.drawPicture()));
  lanes = new Lanes(this.redraw, (time, label) => this.showAt(time, label));

  // `marked` is told which event is shown.
  constructor(log, marked) {
    Object.assign(this, { log, marked });
    $("features").onclick = (click) => this.showAt(timeUnder(click, this.span));
    $("play").onclick = () => (this.player.time === undefined ? this.play(this.span.from) : this.player.stop());
    $("back").onclick = () => this.follow(this.home.isLive ? this.home : this.recording);
    new ResizeObserver(this.redraw).observe($("stage"));
  }

  setModel(model) {
    this.model = model;
    this.redraw();
  }

  // Shows a recording as it grows.
  follow(recording) {
    this.home = recording;
    this.show(recording);
  }

  show(recording, stretch, event) {
    Object.assign(this, { recording, stretch, event, drawn: undefined });
    this.player.stop();
    this.marked(event);
    this.redraw();
  }

  showEvent(event) {
    const recording = recordings.get(event.recording);
    if (!recording?.has(event.onset)) {
      const isGone = event.isLive || recording;
      return notify(isGone ? "The page no longer holds this event's audio." : `Open ${event.file} again to hear its events.`);
    }
    const offset = event.open ? recording.seconds : event.offset;
    this.showStretch(recording, event.onset - AROUND, offset + AROUND, event);
    this.play(Math.max(this.span.from, event.onset - MARGIN), offset + MARGIN);
    $("stage").scrollIntoView({ block: "nearest" });
  }

  showStretch(recording, from, to, event) {
    this.show(recording, { from: Math.max(0, from), to: Math.min(recording.seconds, to) }, event);
  }

  showAt(time, label) {
    const { recording, span } = this;
    if (!recording || time < 0 || time > recording.seconds) return;
    const reach = (span.to - span.from) / 200; // a short event is thinner than a finger
    const event = this.log.of(recording).find((each) => each.label === label && each.onset - reach <= time && time <= each.offset + reach);
    if (event) return this.showEvent(event);
    if (!recording.has(time)) return notify("The page no longer holds the audio of this moment.");
    if (!this.stretch) this.showStretch(recording, time - LIVE_SECONDS / 2, time + LIVE_SECONDS / 2);
    this.play(time);
  }

  play(from, end = Infinity) {
    const to = Math.min(end, this.span.to, from + LONGEST_PLAYED);
    this.player.play(this.recording.samples(from, to), this.recording.rate, from);
  }

  get span() {
    const { recording } = this;
    if (this.stretch) return this.stretch;
    if (!recording?.isLive) return { from: 0, to: Math.max(recording?.seconds ?? 0, recording?.expected ?? 0) || LIVE_SECONDS };
    const to = recording.features?.end ?? recording.seconds;
    return { from: to - LIVE_SECONDS, to };
  }

  get picture() {
    const { recording, span } = this;
    if (!recording || (recording.isLive && !this.stretch)) return recording?.features;
    const heard = Math.min(recording.seconds, span.to);
    if (this.drawn?.heard !== heard || this.drawn.to !== span.to) {
      const isShort = span.to - span.from <= LONGEST_SPECTROGRAM && heard === span.to;
      const picture = isShort ? spectrogram(recording.samples(span.from, span.to), recording.rate) : waveform(recording.levelsIn(span, 1000));
      this.drawn = { heard, to: span.to, picture };
    }
    return this.drawn.picture;
  }

  draw() {
    const { recording, span, stretch, event } = this;
    const events = recording ? this.log.of(recording).filter(({ onset, offset, open }) => onset < span.to && (open || offset > span.from)) : [];
    this.lanes.setLabels((recording?.model ?? this.model)?.reported ?? []);
    this.lanes.draw(recording, span, events);
    this.drawPicture();
    if (!recording) return;
    const sounding = events.filter(({ open }) => open).map(({ label }) => label).join(" + ");
    const whole = recording.isLive ? sounding || "…" : recording.name;
    setText($("heard"), stretch ? `${event?.label ?? recording.name} at ${clock(event?.onset ?? span.from)}` : whole);
    $("back").hidden = !stretch;
    $("play").hidden = recording.isLive && !stretch;
  }

  drawPicture() {
    drawPicture($("features"), this.picture, this.span, { marked: this.event, playhead: this.player.time });
    setText($("play"), this.player.time === undefined ? "Play" : "Stop playing");
  }
}
