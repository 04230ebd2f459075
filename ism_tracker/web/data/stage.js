// The picture and the boxes on it, which a mouse, a finger or the keyboard can draw and change.
// A box is [left, top, right, bottom] in the pixels of the original image.

import { $, colourOf, setChildren, setText } from "./dom.js";

const DRAG_PIXELS = 6;
const SMALLEST_PIXELS = 10;
const TRAIL_MS = 1500;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const ordered = ([a, b, c, d]) => [Math.min(a, c), Math.min(b, d), Math.max(a, c), Math.max(b, d)];

export class Stage {
  size = [640, 480];
  #handlers;
  #element = $("stage");
  #context = $("video").getContext("2d", { alpha: false });
  #items = [];
  #trails = new Map();
  #drag = null;

  // The handlers: onPress(), onRelease(), onDraw(box), and of an item: onTap, onFocus, onChange, onKey.
  constructor(handlers) {
    this.#handlers = handlers;
    const stage = this.#element;
    stage.onpointerdown = (event) => this.#press(event);
    stage.onpointermove = (event) => this.#move(event);
    stage.onpointerup = stage.onpointercancel = (event) => this.#release(event);
    stage.onkeydown = (event) => this.#key(event);
    stage.addEventListener("focusin", ({ target }) => {
      if (!this.#drag && this.#itemAt(target)) handlers.onFocus(this.#itemAt(target));
    });
  }

  get isDragging() {
    return this.#drag !== null;
  }

  set drawable(drawable) {
    this.#element.classList.toggle("drawable", drawable);
  }

  showPicture(picture, size) {
    const { canvas } = this.#context;
    if (canvas.width !== picture.width || canvas.height !== picture.height) {
      [canvas.width, canvas.height] = [picture.width, picture.height];
    }
    this.size = size;
    this.#element.style.setProperty("--aspect", size[0] / size[1]);
    this.#context.drawImage(picture, 0, 0);
  }

  showTrails(tracks) {
    const [context, now, trails] = [this.#context, performance.now(), new Map()];
    const zoom = context.canvas.width / this.size[0];
    context.lineWidth = context.canvas.width / 320;
    context.lineJoin = context.lineCap = "round";
    for (const { id, box } of tracks.filter((track) => track.id)) {
      const trail = (this.#trails.get(id) ?? []).filter(({ time }) => now - time < TRAIL_MS);
      trail.push({ x: (box[0] + box[2]) / 2, y: (box[1] + box[3]) / 2, time: now });
      trails.set(id, trail);
      context.strokeStyle = colourOf(id);
      context.beginPath();
      trail.forEach(({ x, y }) => context.lineTo(x * zoom, y * zoom));
      context.stroke();
    }
    this.#trails = trails;
  }

  // Each item has a key, box, text, colour and kind, and may be selected, which lets it be changed.
  showBoxes(items) {
    this.#items = items;
    const drag = this.#drag;
    const shown = items.map((item) => (drag?.box && drag.edges && item.key === drag.item.key ? { ...item, box: drag.box } : item));
    if (drag?.box && !drag.edges) shown.push({ key: "drawn", box: drag.box, text: "", colour: "#fff", kind: "example" });
    const [width, height] = this.size;
    setChildren($("boxes"), "box", shown, (item) => item.key, (element, item) => {
      const [left, top, right, bottom] = item.box;
      // Near the picture's top or right border, the name moves to where there is room.
      const flags = { selected: item.selected, high: top < height * 0.07, far: left > width * 0.7 };
      element.className = ["box", item.kind, ...Object.keys(flags).filter((name) => flags[name])].join(" ");
      element.tabIndex = ["followed", "example"].includes(item.kind) ? -1 : 0;
      element.style.setProperty("--colour", item.colour);
      Object.assign(element.style, {
        left: `${(100 * left) / width}%`,
        top: `${(100 * top) / height}%`,
        width: `${(100 * (right - left)) / width}%`,
        height: `${(100 * (bottom - top)) / height}%`,
        rotate: item.angle ? `${-item.angle}rad` : "",
      });
      setText(element.firstElementChild, item.text);
    });
  }

  focus(key) {
    [...$("boxes").children].find((child) => child.dataset.key === key)?.focus({ preventScroll: true });
  }

  middleBox() {
    const [width, height] = this.size;
    const half = Math.min(width, height) / 6;
    return [width / 2 - half, height / 2 - half, width / 2 + half, height / 2 + half];
  }

  #itemAt(target) {
    const key = target.closest(".box")?.dataset.key;
    return this.#items.find((item) => item.key === key);
  }

  get #zoom() {
    return this.#element.clientWidth / this.size[0];
  }

  #pointOf(event) {
    const { left, top } = this.#element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top].map((at, axis) => clamp(at / this.#zoom, 0, this.size[axis]));
  }

  #press(event) {
    if (event.button || !event.isPrimary) return;
    const item = this.#itemAt(event.target);
    const edges = item?.selected ? (event.target.dataset.edges ?? "0,1,2,3").split(",").map(Number) : null;
    this.#drag = { item, edges, start: this.#pointOf(event), box: null };
    this.#element.setPointerCapture(event.pointerId);
    this.#handlers.onPress();
  }

  #move(event) {
    const drag = this.#drag;
    if (!drag || !event.isPrimary || !this.#element.classList.contains("drawable")) return;
    const point = this.#pointOf(event);
    const shift = point.map((at, axis) => at - drag.start[axis]);
    if (!drag.box && Math.hypot(...shift) * this.#zoom < DRAG_PIXELS) return;
    drag.box = drag.edges ? this.#shifted(drag.item.box, drag.edges, shift) : ordered([...drag.start, ...point]);
    this.showBoxes(this.#items);
  }

  #release(event) {
    const drag = this.#drag;
    if (!drag || !event.isPrimary) return;
    this.#drag = null;
    if (event.type === "pointerup") {
      if (!drag.box) this.#handlers.onTap(drag.item);
      else if (this.#isUsable(drag.box) && drag.edges) this.#handlers.onChange(drag.item, drag.box);
      else if (this.#isUsable(drag.box)) this.#handlers.onDraw(drag.box);
    }
    this.#handlers.onRelease();
  }

  #key(event) {
    const item = this.#itemAt(event.target);
    if (!item) return;
    if (item.selected && event.key in ARROWS) {
      const shift = ARROWS[event.key].map((step) => (step * Math.max(...this.size)) / 160);
      const box = this.#shifted(item.box, event.shiftKey ? [2, 3] : [0, 1, 2, 3], shift);
      if (this.#isUsable(box)) this.#handlers.onChange(item, box);
    } else if (["Enter", " ", "Delete", "Backspace"].includes(event.key)) {
      this.#handlers.onKey(item, event.key);
    } else {
      return;
    }
    event.preventDefault();
  }

  // Some edges moved together, no further than the picture's border.
  #shifted(box, edges, shift) {
    const allowed = [...shift];
    for (const edge of edges) allowed[edge % 2] = clamp(allowed[edge % 2], -box[edge], this.size[edge % 2] - box[edge]);
    return ordered(box.map((at, edge) => at + (edges.includes(edge) ? allowed[edge % 2] : 0)));
  }

  #isUsable([left, top, right, bottom]) {
    return Math.min(right - left, bottom - top) >= Math.max(SMALLEST_PIXELS / this.#zoom / (window.visualViewport?.scale ?? 1), 2);
  }
}
