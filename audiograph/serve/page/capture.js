// Hands the audio thread's samples to the page, a block at a time.
registerProcessor("capture", class extends AudioWorkletProcessor {
  filled = 0;

  constructor({ processorOptions }) {
    super();
    this.block = new Float32Array(processorOptions.size);
  }

  process([[samples]]) {
    if (samples) {
      this.block.set(samples, this.filled);
      this.filled = (this.filled + samples.length) % this.block.length;
      if (this.filled === 0) this.port.postMessage(this.block);
    }
    return true;
  }
});
