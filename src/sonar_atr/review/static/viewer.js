// A file's sheets on one plane, to pan and zoom through. Sheets load as they come into sight.

import { Cache, get, getBlob } from "./api.js";
import { add, centre, distance } from "./boxes.js";
import { $, blank, setScale } from "./dom.js";

const MOST_IN_SIGHT = 5; // Sheets down the screen, which sets the limit of zooming out.
const WATERFALL_ZOOM = 1.2;

export class Viewer {
  /** The sheets on the plane by their index. Each has a `left`, `top` and `scale` there. */
  placed = new Map();
  file = null;
  camera = { at: [0, 0], zoom: 1 };
  onDraw = () => {};

  #layouts = new Cache(200, get);
  #pictures = new Cache(12, async (path) => createImageBitmap(await getBlob(`${path}/picture`)));
  #asked = new Set();
  #visit = 0;
  #frame = 0;

  constructor() {
    const measure = () => (this.size = [$("stage").clientWidth, $("stage").clientHeight]);
    measure();
    new ResizeObserver(() => {
      measure();
      this.redraw();
    }).observe($("stage"));
  }

  /** The sheet in the middle of the screen. */
  get current() {
    return this.sheetAt(this.camera.at);
  }

  async load(file, index) {
    const path = `files/${file}/sheets/${index}`;
    const [layout, picture] = await Promise.all([this.#layouts.get(path), this.#pictures.get(path)]);
    return { ...layout, picture, path };
  }

  /** Show a sheet. `aim` sets the camera; without it the view of the same file is kept. */
  async open(file, index, aim) {
    const visit = ++this.#visit;
    const before = this.file === file && this.current;
    const slow = setTimeout(() => visit === this.#visit && this.clear("Reading…"), 150);
    try {
      const sheet = this.file === file && this.placed.get(index) || await this.load(file, index);
      if (visit !== this.#visit) return;
      if (this.placed.get(index) !== sheet) {
        this.clear("");
        this.placed.set(index, Object.assign(sheet, { top: sheet.top ?? 0 }));
      }
      this.file = file;
      if (aim) aim(sheet);
      else if (!before || sheet.kind === "mosaic") this.fit(sheet);
      else if (sheet.kind === "side-scan") this.camera.at[1] = sheet.top + sheet.height * sheet.scale / 2;
      this.redraw();
    } catch (error) {
      if (visit === this.#visit) this.clear(error.message);
    } finally {
      clearTimeout(slow);
    }
  }

  /** Load what `focus` will show of a contact. */
  async prefetch({ id, file, sheet: index }) {
    const sheet = await this.load(file, index);
    const box = sheet.boxes.find((one) => one.id === id);
    if (!box || sheet.kind !== "side-scan") return;
    const [y, reach] = [centre(box.corners)[1], this.size[1] / 2 / WATERFALL_ZOOM];
    const seen = sheet.near.filter((near) => (near < index ? y : sheet.height - y) < reach);
    await Promise.all(seen.map((near) => this.load(file, near)));
  }

  clear(reason) {
    this.placed = new Map();
    this.#asked = new Set();
    Object.assign($("view-problem"), { textContent: reason, hidden: !reason });
    this.redraw();
  }

  /** Fetch the boxes again, and after a new scan the pictures too. */
  async refresh(pictures = false) {
    this.#layouts.clear();
    if (pictures) {
      this.#pictures.clear();
      return this.clear("");
    }
    await Promise.all([...this.placed.values()].map(async (sheet) => {
      sheet.boxes = (await this.#layouts.get(sheet.path)).boxes;
    }));
    this.redraw();
  }

  fit(sheet = this.current) {
    if (!sheet) return;
    const [across, down] = [sheet.width * sheet.scale, sheet.height * sheet.scale];
    const zoom = Math.min(this.size[0] / across, sheet.kind === "side-scan" ? Infinity : this.size[1] / down);
    this.camera = { at: this.onPlane(sheet, [sheet.width / 2, sheet.height / 2]), zoom };
    this.redraw();
  }

  /** Look at a box with its surroundings. A frame is shown whole. */
  focus(sheet, corners) {
    this.fit(sheet);
    const span = distance(corners[0], corners[2]);
    const zoom = Math.min(sheet.kind === "side-scan" ? WATERFALL_ZOOM : 2, Math.min(...this.size) / (2.5 * span)) / sheet.scale;
    const whole = !sheet.near.length && sheet.kind !== "side-scan" && zoom < 3 * this.camera.zoom;
    if (!whole) this.camera = { at: this.onPlane(sheet, centre(corners)), zoom: Math.max(zoom, this.camera.zoom / 2) };
  }

  pan(screenStep) {
    const sheet = this.current;
    if (!sheet) return;
    const wanted = add(this.camera.at, screenStep, -1 / this.camera.zoom);
    this.camera.at = nearestOn(this.sheetAt(wanted), wanted);
    this.redraw();
  }

  zoom(factor, about = this.size.map((side) => side / 2)) {
    const sheet = this.current;
    if (!sheet) return;
    const point = this.fromScreen(about);
    const fitted = Math.min(this.size[0] / sheet.width, this.size[1] / sheet.height) / sheet.scale;
    const least = fitted / (sheet.kind === "side-scan" ? MOST_IN_SIGHT : 3);
    this.camera.zoom = Math.min(Math.max(this.camera.zoom * factor, least), Math.max(24 / sheet.scale, fitted));
    this.pan(add(about, this.toScreen(point), -1));
  }

  sheetAt(point) {
    const away = (sheet) => distance(point, nearestOn(sheet, point));
    return [...this.placed.values()].sort((a, b) => away(a) - away(b))[0];
  }

  onPlane(sheet, point) {
    return add([sheet.left, sheet.top], point, sheet.scale);
  }

  /** Points of the plane as the server takes them: in the pixels of the sheet under their middle. */
  onSheet(points) {
    const sheet = this.sheetAt(points.reduce((sum, point) => add(sum, point, 1 / points.length), [0, 0]));
    const own = points.map(([x, y]) => [(x - sheet.left) / sheet.scale, (y - sheet.top) / sheet.scale]);
    return { file: this.file, sheet: sheet.index, points: own };
  }

  toScreen(point) {
    return add(this.size.map((side) => side / 2), add(point, this.camera.at, -1), this.camera.zoom);
  }

  fromScreen(point) {
    return add(this.camera.at, add(point, this.size, -0.5), 1 / this.camera.zoom);
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#draw();
    });
  }

  #draw() {
    const [picture, overlay] = [blank($("picture"), this.size), blank($("overlay"), this.size)];
    const [width, height] = this.size;
    const current = this.current;
    for (const sheet of [...this.placed.values()]) {
      const [x, y] = this.toScreen([sheet.left, sheet.top]);
      const [across, down] = [sheet.width, sheet.height].map((side) => side * sheet.scale * this.camera.zoom);
      const outside = Math.max(x - width, -x - across, y - height, -y - down);
      if (outside < 0) {
        // Zoomed out, speckle sparkles unless it is averaged.
        picture.imageSmoothingQuality = across < 0.7 * sheet.width ? "medium" : "low";
        // Half a pixel of overlap hides the seam.
        picture.drawImage(sheet.picture, x, y, across + 0.5, down + 0.5);
        const open = sheet.kind === "side-scan"
          ? (near) => (near < sheet.index ? y > 0 : y + down < height)
          : () => x > 0 || y > 0 || x + across < width || y + down < height;
        this.#extend(sheet, sheet.near.filter(open));
      } else if (outside > 2 * Math.max(across, down) && sheet !== current) {
        this.placed.delete(sheet.index);
        this.#asked.delete(sheet.index);
      }
    }
    $("view-scale").hidden = !current;
    if (current) {
      const pixels = 1 / (current.scale * this.camera.zoom);
      setScale($("view-scale"), 160, pixels * (current.resolution_m ?? 1), current.resolution_m ? "m" : "px");
    }
    this.onDraw(overlay, current);
  }

  #extend(sheet, neighbours) {
    const placed = this.placed;
    for (const index of neighbours.filter((near) => !placed.has(near) && !this.#asked.has(near))) {
      this.#asked.add(index);
      this.load(this.file, index).then((next) => {
        // A waterfall's sheets know only their height, so each is laid against its neighbour.
        next.top ??= sheet.top + (index > sheet.index ? sheet.height * sheet.scale : -next.height * next.scale);
        placed.set(index, next);
        this.redraw();
      }, () => {}); // A damaged stretch stays black; opening it says why.
    }
  }
}

function nearestOn(sheet, [x, y]) {
  const within = (value, low, side) => Math.min(Math.max(value, low), low + side * sheet.scale);
  return [within(x, sheet.left, sheet.width), within(y, sheet.top, sheet.height)];
}
