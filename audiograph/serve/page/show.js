// Small things that both pages show. Users' text only ever goes in as text.
export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A screen reader would repeat a text that is set again.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Children that stay are not moved, so they keep the focus.
export function setChildren(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

export function say(text, isError = false) {
  setText($("status"), text);
  $("status").classList.toggle("error", isError);
}

// It stays until the user dismisses it.
export function notify(text) {
  if ([...$("notices").children].some((notice) => notice.firstChild.textContent === text)) return;
  const dismiss = element("button", { onclick: () => notice.remove() }, "Dismiss");
  const notice = element("li", {}, element("span", {}, text), dismiss);
  $("notices").append(notice);
}

export function clock(seconds, decimals = 1) {
  const rounded = Number(seconds.toFixed(decimals)); // first, so that 59.96 becomes a minute
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
// Some nodes measure, in decibels say, and give no chance.
export const scored = (score) => (score >= 0 && score <= 1 ? percent(score) : score.toPrecision(3));
export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

const hues = new Map();

export function colour(label, alpha = 1) {
  if (!hues.has(label)) hues.set(label, (20 + hues.size * 137.5) % 360);
  return `hsl(${hues.get(label)} 85% 68% / ${alpha})`;
}

// A function that runs `draw` once before the next frame, however often it is called.
export function batched(draw) {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      draw();
    });
  };
}
