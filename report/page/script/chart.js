// A sharp canvas that follows its width and the colour scheme, with axes and a tooltip.
import { el, moment } from "./dom.js";

export const LEFT = 64; // Room for the labels of the rows.
const AXIS = 24; // Room for the axis below the rows.
export const tooltip = document.getElementById("tooltip");
const colours = new Map();

export function colour(name) {
  if (!colours.has(name)) {
    colours.set(name, getComputedStyle(document.body).getPropertyValue(`--${name}`).trim());
  }
  return colours.get(name);
}

// The smallest of 1, 2, 5, 10, 20 ... that is at least x.
export function roundStep(x) {
  const power = 10 ** Math.floor(Math.log10(x));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= x);
}

export function ticks(from, to, step) {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, i) => (first + i) * step);
}

export class Chart {
  // `paint` calls begin() and draws; `describe(x, y)` gives the tooltip's lines, if any.
  constructor(ariaLabel, paint, describe) {
    this.canvas = el("canvas", { role: "img", ariaLabel });
    this.pen = this.canvas.getContext("2d");
    this.paint = paint;
    new ResizeObserver(() => this.canvas.clientWidth !== this.width && this.redraw())
      .observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
      colours.clear();
      this.redraw();
    });
    this.canvas.onpointerleave = () => (tooltip.hidden = true);
    this.canvas.addEventListener("pointermove", (event) => {
      const { offsetX: x, offsetY: y, clientX, clientY } = event;
      const lines = !event.buttons && x >= LEFT && x < this.width && describe(x, y);
      tooltip.hidden = !lines;
      if (!lines) return;
      tooltip.textContent = lines.filter(Boolean).join("\n");
      tooltip.style.left = "0"; // The tooltip's last place would squeeze it.
      const place = (at, size, room) => `${at + size + 32 > room ? at - size - 14 : at + 14}px`;
      tooltip.style.top = place(clientY, tooltip.offsetHeight, innerHeight);
      tooltip.style.left = place(clientX, tooltip.offsetWidth, innerWidth);
    });
  }

  // Many events in one frame cost one drawing.
  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      if (this.canvas.clientWidth > LEFT) this.paint();
    });
  }

  begin(bottom) {
    const { canvas, pen } = this;
    this.bottom = bottom;
    canvas.style.height = `${bottom + AXIS}px`;
    this.width = canvas.clientWidth;
    this.plot = this.width - LEFT;
    canvas.width = this.width * devicePixelRatio;
    canvas.height = (bottom + AXIS) * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
  }

  box(name, x, y, width, height) {
    this.pen.fillStyle = colour(name);
    this.pen.fillRect(x, y, width, height);
  }

  text(text, x, y, align, name = "muted") {
    this.pen.fillStyle = colour(name);
    this.pen.textAlign = align;
    this.pen.fillText(text, x, y);
  }

  tick(label, x) {
    const half = this.pen.measureText(label).width / 2;
    this.box("muted", Math.floor(x), this.bottom + 1, 1, 4);
    this.text(label, Math.min(x, this.width - half), this.bottom + 15, "center");
  }

  // Draws a grid line and a label at each of the values, whose heights `y` gives.
  valueAxis(values, y, format) {
    for (const value of values) {
      this.box("line", LEFT, Math.floor(y(value)), this.plot, 1);
      this.text(format(value), LEFT - 11, y(value), "right");
    }
  }

  // The points are [x, y] in pixels. A single one is drawn as a dot.
  line(points, name, lineWidth, globalAlpha = 1) {
    const pen = Object.assign(this.pen, { strokeStyle: colour(name), lineWidth, globalAlpha });
    pen.beginPath();
    for (const point of points) pen.lineTo(...point);
    if (points.length === 1) pen.arc(...points[0], 2, 0, 7);
    pen.stroke();
  }

  timeAxis(from, to) {
    const step = roundStep(((to - from) * 110) / this.plot);
    for (const at of ticks(from, to, step)) {
      this.tick(moment(at, step), LEFT + ((at - from) / (to - from)) * this.plot);
    }
  }
}
