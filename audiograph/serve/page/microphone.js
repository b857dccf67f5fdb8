// Opens the microphone. Its errors are in the user's words.
export const BLOCK = 1024; // samples
const REASONS = {
  NotAllowedError: "The browser does not let this page use the microphone. Allow it in the site's settings.",
  NotFoundError: "There is no microphone.",
  NotReadableError: "The microphone cannot be opened. Another program may be using it.",
};

// `heard` gets blocks of samples, and `lost` is called if the microphone goes. Returns its `rate`, and how to `close` it.
export async function openMicrophone(heard, lost) {
  if (!navigator.mediaDevices) throw new Error("Browsers give the microphone only to pages on localhost or HTTPS. Files work here.");
  const context = new AudioContext();
  let stream;
  const close = () => {
    stream?.getTracks().forEach((track) => track.stop());
    if (context.state !== "closed") context.close();
  };
  try {
    // The browser's voice processing would remove the very sounds that are listened for.
    stream = await navigator.mediaDevices.getUserMedia({ audio: { echoCancellation: false, noiseSuppression: false, autoGainControl: false } });
    await context.audioWorklet.addModule("page/capture.js");
    const options = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit", processorOptions: { size: BLOCK } };
    const capture = new AudioWorkletNode(context, "capture", options);
    capture.port.onmessage = ({ data }) => context.state !== "closed" && heard(data);
    context.createMediaStreamSource(stream).connect(capture);
    stream.getAudioTracks()[0].onended = lost;
    return { rate: context.sampleRate, close };
  } catch (error) {
    close();
    throw new Error(REASONS[error.name] ?? (stream ? "The server does not answer." : "The microphone cannot be opened."));
  }
}
