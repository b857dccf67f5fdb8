// Hands the audio thread's samples to the page, 1024 at a time.
registerProcessor("capture", class extends AudioWorkletProcessor {
  block = new Float32Array(1024);
  filled = 0;

  process([[samples]]) {
    if (samples) {
      this.block.set(samples, this.filled);
      this.filled = (this.filled + samples.length) % this.block.length;
      if (this.filled === 0) this.port.postMessage(this.block);
    }
    return true;
  }
});
