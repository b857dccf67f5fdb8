// Talking to the server, with the token from the page's address.
function unescaped(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // no UTF-8
  }
}

// Not URLSearchParams, which would read a + as a space.
const token = (location.hash.match(/^#token=(.*)/)?.[1] ?? "").replace(/(%[\da-f]{2})+/gi, unescaped);
addEventListener("hashchange", () => location.reload());

// Trying again will not help.
export class Refusal extends Error {}

export async function ask(path, options = {}, seconds = 10) {
  // A header takes bytes.
  const bearer = `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;
  const headers = { Authorization: bearer, "Content-Type": "application/json" };
  const answer = await fetch(path, { headers, signal: AbortSignal.timeout(1000 * seconds), ...options }).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (answer.ok) return answer;
  if (answer.status === 401) {
    throw new Refusal(token ? "The token in this page's address is wrong." : "This server needs a token. Add #token=… to this page's address.");
  }
  const { detail = `The server answered with status ${answer.status}.` } = await answer.json().catch(() => ({}));
  throw new (answer.status < 500 ? Refusal : Error)(detail);
}

// A WebSocket that notices a silent server. `ended` is fulfilled by the server's `end`, and rejected by any other close.
export class Channel {
  patience = 6; // seconds

  constructor(path, query, handlers) {
    const url = new URL(`${path}?${new URLSearchParams({ ...query, token })}`, location.href.replace(/^http/, "ws"));
    this.socket = Object.assign(new WebSocket(url), { binaryType: "arraybuffer" });
    let silent = 0, reason;
    const watch = setInterval(() => ++silent > this.patience && this.fail(new Error("The server does not answer.")), 1000);
    this.ended = new Promise((resolve, reject) => {
      this.fail = reject;
      this.socket.onmessage = ({ data }) => {
        silent = 0;
        const message = data instanceof ArrayBuffer ? { type: "audio", data } : JSON.parse(data);
        handlers[message.type]?.(message);
        if (message.type === "error") reason = message.message;
        if (message.type === "end") resolve(message);
      };
      this.socket.onclose = () => reject(new Error(reason ?? "The connection to the server was lost."));
    }).finally(() => {
      clearInterval(watch);
      this.socket.onmessage = null;
      this.socket.close();
    });
  }

  get isOpen() {
    return this.socket.readyState === WebSocket.OPEN;
  }

  send(data) {
    if (this.isOpen) this.socket.send(data);
  }
}
