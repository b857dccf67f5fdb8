// Plays one stretch at a time, and calls `moved` for each frame while it does.
export const MARGIN = 0.3; // seconds that are played on each side of an event
const MOST_GAIN = 30; // field recordings are often too quiet to judge
const [LOWEST_RATE, HIGHEST_RATE] = [8000, 96000]; // that every browser takes for a buffer

export class Player {
  constructor(moved) {
    this.moved = moved;
  }

  // `from` is the time of the first sample in its recording.
  play(samples, rate, from) {
    this.stop();
    if (!samples.length) return;
    const context = (this.context ??= new AudioContext());
    context.resume();
    const sampleRate = Math.min(Math.max(rate, LOWEST_RATE), HIGHEST_RATE);
    const buffer = new AudioBuffer({ length: samples.length, sampleRate });
    const peak = samples.reduce((highest, sample) => Math.max(highest, Math.abs(sample)), 0);
    const gain = Math.min(MOST_GAIN, 0.7 / peak);
    buffer.copyToChannel(samples.map((sample) => gain * sample), 0);
    const source = (this.source = new AudioBufferSourceNode(context, { buffer, playbackRate: rate / sampleRate }));
    this.origin = context.currentTime - from;
    source.onended = () => this.source === source && this.stop();
    source.connect(context.destination);
    source.start();
    const follow = () => {
      this.moved();
      if (this.source === source) requestAnimationFrame(follow);
    };
    follow();
  }

  stop() {
    this.source?.stop();
    this.source = undefined;
    this.moved();
  }

  // Undefined when nothing plays.
  get time() {
    return this.source && this.context.currentTime - this.origin;
  }
}
