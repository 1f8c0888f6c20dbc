// The selected contact: chip, measures, map, other sightings and the classifier's explanation.

import { Cache, get, getBlob } from "./api.js";
import { $, blank, element, setScale, svg } from "./dom.js";

const MAP_SPAN_M = 150;

export class Detail {
  shown = null;
  #wholeMap = false;
  #explaining;
  #charts = new Cache(3, async (path) => createImageBitmap(await getBlob(path)));
  #contacts = new Cache(50, async (id) => {
    const contact = await get(`contacts/${id}`);
    await Promise.all([contact, ...contact.others].map(async (seen) => {
      if (!seen.chip) return;
      seen.image = element("img", { src: seen.chip, className: "sonar", alt: "Sonar picture" });
      await seen.image.decode().catch(() => (seen.image = null));
    }));
    return contact;
  });

  constructor(queue, onSighting) {
    Object.assign(this, { queue, onSighting });
    $("map").onclick = () => {
      this.#wholeMap = !this.#wholeMap;
      this.#map(this.shown);
    };
    $("explanation").ontoggle = () => this.#explain();
  }

  load(id) {
    return this.#contacts.get(id);
  }

  forget(id) {
    if (id === undefined) this.#contacts.clear();
    else this.#contacts.drop(id);
  }

  show(contact) {
    const same = contact?.id === this.shown?.id && contact?.chip === this.shown?.chip;
    this.shown = contact;
    $("nothing").hidden = Boolean(contact);
    $("contact").hidden = !contact;
    $("explanation").hidden = !contact?.explained;
    this.#sightings(contact?.others ?? []);
    if (!contact) return;
    $("contact").className = $("contact-status").textContent = contact.status;
    $("contact-name").textContent = `${contact.id} · ${contact.label}`;
    // What is being typed is never overwritten.
    if (document.activeElement !== $("label")) $("label").value = "";
    if (document.activeElement !== $("note")) $("note").value = contact.note;
    chip($("chip"), contact);
    $("measures").replaceChildren(...Object.entries(contact.measures).flatMap(
      ([caption, value]) => [element("dt", {}, caption), element("dd", {}, value)],
    ));
    this.#map(contact);
    if (!same) this.#explain();
  }

  #sightings(others) {
    const pictures = others.map(() => element("div", { className: "chip" }));
    const buttons = others.map((seen, i) =>
      element("button", { onclick: () => this.onSighting(seen), title: seen.title }, pictures[i], seen.caption));
    $("sightings").replaceChildren(...(others.length ? [element("h3", {}, "Other sightings"), ...buttons] : []));
    others.forEach((seen, i) => chip(pictures[i], seen));
  }

  async #map({ id }) {
    const here = this.queue.byId.get(id)?.at;
    $("map").hidden = !here;
    if (!here) return;
    const [site, x, y] = here;
    const chart = this.queue.charts[site];
    const size = [$("map").clientWidth, $("map").clientHeight];
    const shape = size[1] / size[0];
    const across = this.#wholeMap ? Math.max(chart.width, chart.height / shape) : MAP_SPAN_M / chart.resolution_m;
    const [middleX, middleY] = this.#wholeMap ? [chart.width / 2, chart.height / 2] : [x, y];
    const [left, top] = [middleX - across / 2, middleY - across * shape / 2];
    const dots = { rejected: "", unreviewed: "", confirmed: "" };
    const taken = new Set(); // One dot a spot keeps a map of thousands quick.
    for (const { at, status } of this.queue.rows) {
      if (at?.[0] !== site) continue;
      const [u, v] = [(at[1] - left) / across, (at[2] - top) / across];
      const spot = Math.round(u * 30) * 1000 + Math.round(v * 30);
      if (u < 0 || u > 1 || v < 0 || v > shape || taken.has(spot)) continue;
      taken.add(spot);
      dots[status] += `M${at[1]} ${at[2]}h0`;
    }
    const scale = setScale(element("span", { className: "scale" }), 60, across * chart.resolution_m / size[0], "m");
    $("map-marks").replaceChildren(svg(
      "svg",
      { viewBox: `${left} ${top} ${across} ${across * shape}`, class: this.#wholeMap ? "whole" : "" },
      ...Object.entries(dots).map(([status, d]) => svg("path", { class: status, d })),
      svg("path", { class: "here", d: `M${x} ${y}h0` }),
      svg("path", { d: `M${x} ${y}h0` }),
    ), scale);
    const picture = await this.#charts.get(chart.picture);
    if (this.shown?.id !== id) return;
    const place = [-left, -top, chart.width, chart.height].map((value) => value * size[0] / across);
    blank($("chart"), size).drawImage(picture, ...place);
  }

  /** It costs the server a model run and a plot, so it waits until the queue stands still. */
  #explain() {
    const contact = this.shown;
    clearTimeout(this.#explaining);
    if (!contact?.explained || !$("explanation").open) return;
    $("explanation-body").replaceChildren("Explaining…");
    this.#explaining = setTimeout(async () => {
      const body = await getBlob(`contacts/${contact.id}/explanation`).then((png) => {
        const src = URL.createObjectURL(png);
        return element("img", { src, alt: "The chip as each class reconstructs it", onload: () => URL.revokeObjectURL(src) });
      }, (error) => error.message);
      if (this.shown?.id === contact.id) $("explanation-body").replaceChildren(body);
    }, 300);
  }
}

function chip(holder, { image, chip_corners_px: corners, chip_resolution_m: resolution }) {
  if (!image) return holder.replaceChildren();
  const [width, height] = [image.naturalWidth, image.naturalHeight];
  const perPixel = (resolution ?? 1) * Math.max(width, height) / holder.clientWidth;
  holder.replaceChildren(
    image,
    svg("svg", { viewBox: `0 0 ${width} ${height}` }, svg("polygon", { points: corners?.join(" ") ?? "" })),
    setScale(element("span", { className: "scale" }), 0.4 * holder.clientWidth, perPixel, resolution ? "m" : "px"),
  );
}
