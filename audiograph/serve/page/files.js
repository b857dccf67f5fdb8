// Sends files to the server, one after another, and takes back their audio, scores and events.
import { Recording, forgetOldAudio } from "./recording.js";
import { Channel } from "./server.js";
import { $, clock, counted, notify, pause, percent, say } from "./show.js";

const SLICE = 2 ** 19; // bytes

export class Files {
  waiting = [];
  isStopped = false;

  constructor(log, stage) {
    Object.assign(this, { log, stage });
  }

  async run() {
    while (this.waiting.length) {
      const file = this.waiting.shift();
      try {
        const { seconds, events } = await this.read(file);
        say(`Heard ${clock(seconds)}, with ${counted(events, "event")}.`);
      } catch (error) {
        if (!this.isStopped) notify(error.message.startsWith(file.name) ? error.message : `${file.name}: ${error.message}`);
        say(`${file.name} was not heard to its end.`, !this.isStopped);
      }
    }
    $("progress").hidden = true;
  }

  stop() {
    this.isStopped = true;
    this.waiting = [];
    this.channel?.fail(new Error("Stopped."));
  }

  progress(text, share) {
    const others = this.waiting.length ? ` ${counted(this.waiting.length, "more file")} waiting.` : "";
    say(`${text}${share === undefined ? "…" : `: ${percent(share)}.`}${others}`);
    $("progress").hidden = false;
    if (share === undefined) $("progress").removeAttribute("value");
    else $("progress").value = share;
  }

  read(file) {
    let model, recording;
    this.progress(`Sending ${file.name}`, 0);
    const channel = (this.channel = new Channel("file", { name: file.name, size: file.size }, {
      ready: (message) => {
        model = message;
        this.send(file, channel).catch(() => channel.fail(new Error("the browser cannot read it. It may be a folder, or have changed.")));
      },
      received: ({ bytes }) => this.progress(`Sending ${file.name}`, bytes / file.size),
      recording: ({ name, seconds }) => {
        const id = JSON.stringify([name, file.size, file.lastModified]); // opened again, it adds no second list
        recording = Object.assign(new Recording({ id, name, model, rate: model.sample_rate, isLive: false }), { expected: seconds });
        this.stage.follow(recording);
      },
      audio: ({ data }) => {
        recording.addAudio(new Int16Array(data));
        forgetOldAudio((each) => this.log.of(each));
        this.progress(`Listening to ${file.name}`, recording.expected ? Math.min(1, recording.seconds / recording.expected) : undefined);
        this.stage.redraw();
      },
      scores: ({ time, bytes }) => {
        const [all, width] = [Uint8Array.from(atob(bytes), (letter) => letter.charCodeAt()), model.reported.length];
        recording.addScores(time, Array.from({ length: all.length / width }, (_, frame) => all.subarray(frame * width, (frame + 1) * width)));
      },
      event: (event) => this.log.add(recording, event),
      warning: ({ message }) => notify(message),
      end: () => {
        if (recording) recording.expected = undefined;
        this.stage.redraw();
      },
    }));
    return channel.ended;
  }

  async send(file, channel) {
    for (let start = 0; start < file.size && channel.isOpen; start += SLICE) {
      channel.send(await file.slice(start, start + SLICE).arrayBuffer());
      while (channel.isOpen && channel.socket.bufferedAmount > 16 * SLICE) await pause(0.01);
    }
  }
}
