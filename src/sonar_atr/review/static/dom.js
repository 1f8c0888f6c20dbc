// Building the page. Text only ever enters as text nodes, never as markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** A canvas's context, cleared, in screen pixels. */
export function blank(canvas, size) {
  const [width, height] = size.map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/** Size and caption a scale bar: a round length of at most `limit` screen pixels. */
export function setScale(bar, limit, unitsPerPixel, unit) {
  const power = 10 ** Math.floor(Math.log10(limit * unitsPerPixel));
  const length = power * ([5, 2].find((step) => step * power <= limit * unitsPerPixel) ?? 1);
  bar.style.width = `${length / unitsPerPixel}px`;
  bar.textContent = `${+length.toPrecision(1)} ${unit}`;
  return bar;
}

let timer;

/** Show a message over the picture. A failure stays until the next message or Escape. */
export function say(text, failure = false) {
  clearTimeout(timer);
  Object.assign($("message"), { textContent: text, hidden: !text, className: failure ? "failure" : "" });
  if (text && !failure) timer = setTimeout(() => say(""), 1500 + 50 * text.length);
}
