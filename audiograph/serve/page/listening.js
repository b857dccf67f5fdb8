// Streams the microphone to the server until it is stopped, through any number of connections.
import { Features, LiveSpectrogram } from "./features.js";
import { BLOCK, openMicrophone } from "./microphone.js";
import { Recording, forgetOldAudio } from "./recording.js";
import { Channel, Refusal, ask } from "./server.js";
import { $, clock, counted, notify, pause, say } from "./show.js";

export class Listening {
  isStopped = false;
  seconds = 0;
  count = 0;

  constructor(log, stage) {
    Object.assign(this, { log, stage });
    this.stopped = new Promise((resolve) => (this.wake = resolve));
  }

  async run() {
    say("Opening the microphone…");
    try {
      this.microphone = await openMicrophone((samples) => this.hear(samples), () => this.stop("The microphone is gone. Connect it, and press Listen."));
      while (!this.isStopped) await this.connect().catch((error) => this.recover(error));
    } catch (error) {
      this.problem = error.message;
    }
    this.stop(this.problem);
    say(this.problem ?? `Heard ${clock(this.seconds)}, with ${counted(this.count, "event")}.`, Boolean(this.problem));
  }

  stop(problem) {
    Object.assign(this, { isStopped: true, problem });
    this.microphone?.close();
    $("level").hidden = true;
    if (this.recording) this.channel.send("end"); // the server then ends the open events
    else this.channel?.fail(new Error("Stopped."));
    this.wake();
  }

  async recover(error) {
    if (this.isStopped) return;
    say(`${error.message} Nothing is heard until it is back. Trying again…`, true);
    // A browser does not tell why a WebSocket was refused, so ask whether the token still holds.
    const check = ask("model", {}, 2).catch((error) => error instanceof Refusal && this.stop(error.message));
    await Promise.race([this.stopped, Promise.all([check, pause(1)])]);
  }

  async connect() {
    const add = (event) => {
      this.log.add(this.recording, event);
      if (event.offset !== null) this.count++;
    };
    const asBytes = (frame) => Uint8ClampedArray.from(this.columns, (column) => 255 * frame[column]);
    this.channel = new Channel("stream", { rate: this.microphone.rate, encoding: "f32le", scores: 1, features: 1 }, {
      ready: (model) => this.begin(model),
      features: (message) => this.recording.features.add(message),
      scores: ({ time, values }) => this.recording.addScores(time, values.map(asBytes)),
      onset: add,
      event: add,
      warning: ({ message }) => notify(message),
    });
    const tidying = setInterval(() => {
      if (this.recording) this.log.extend(this.recording);
      forgetOldAudio((recording) => this.log.of(recording));
    }, 1000);
    try {
      await this.channel.ended;
    } finally {
      clearInterval(tidying);
      if (this.recording) this.log.cut(this.recording);
      this.recording = undefined;
    }
  }

  begin(model) {
    const id = `mic ${Date.now()}`;
    this.recording = new Recording({ id, name: "mic", model, rate: this.microphone.rate, isLive: true });
    this.recording.features = model.features ? new Features(model.features) : new LiveSpectrogram(this.microphone.rate, BLOCK);
    this.columns = model.reported.map((label) => model.labels.indexOf(label));
    // The server speaks whenever it has a frame, which takes some models seconds.
    this.channel.patience += model.latency + 1 / Math.max(model.features?.rate ?? 0, model.scores?.rate ?? 0);
    this.stage.follow(this.recording);
    say("Listening to the microphone.");
  }

  hear(samples) {
    $("level").hidden = false;
    $("level").value = 20 * Math.log10(Math.max(1e-3, ...samples.map(Math.abs)));
    if (!this.recording) return;
    this.channel.send(samples);
    this.recording.addAudio(Int16Array.from(samples, (sample) => 32767 * Math.max(-1, Math.min(1, sample))));
    this.recording.features.hear?.(samples);
    this.seconds += samples.length / this.microphone.rate;
    if (!this.stage.stretch) this.stage.redraw();
  }
}
