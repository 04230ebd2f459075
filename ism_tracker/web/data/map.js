// The world from above: the objects, hollow while out of view, and the camera. x is right, y is up.

import { $, colourOf, setText } from "./dom.js";

export function showMap({ objects, camera }) {
  const placed = objects.filter(({ at }) => at);
  $("world").hidden = !placed.length;
  if (!placed.length) return;
  const context = $("map").getContext("2d");
  const { width, height } = context.canvas;
  const points = [...placed.map(({ at }) => at), ...(camera ? [camera] : [])];
  // In whole metres, so that the map holds still.
  const [low, high] = [Math.min, Math.max].map((pick, far) =>
    [0, 1].map((axis) => Math.round(pick(...points.map((point) => point[axis]))) + (far ? 1 : -1)));
  const scale = Math.min(width / (high[0] - low[0]), height / (high[1] - low[1]));
  const xOf = (x) => width / 2 + (x - (low[0] + high[0]) / 2) * scale;
  const yOf = (y) => height / 2 - (y - (low[1] + high[1]) / 2) * scale;
  const grid = 10 ** Math.max(Math.ceil(Math.log10(24 / scale)), 0);
  setText($("map-scale"), `· squares of ${grid} m`);

  context.clearRect(0, 0, width, height);
  context.fillStyle = "#2c3640";
  for (let x = xOf(0) % (grid * scale); x < width; x += grid * scale) context.fillRect(x, 0, 2, height);
  for (let y = yOf(0) % (grid * scale); y < height; y += grid * scale) context.fillRect(0, y, width, 2);
  if (camera) {
    const [x, y, heading] = [xOf(camera[0]), yOf(camera[1]), Math.atan2(-camera[3], camera[2])];
    context.fillStyle = "#ffffff59";
    context.beginPath();
    context.moveTo(x, y);
    context.arc(x, y, 64, heading - 0.5, heading + 0.5);
    context.fill();
  }
  context.font = "600 22px system-ui, sans-serif";
  context.textAlign = "center";
  context.lineWidth = 3;
  for (const { id, at, seen } of placed) {
    context.fillStyle = context.strokeStyle = colourOf(id);
    context.beginPath();
    context.arc(xOf(at[0]), yOf(at[1]), 8, 0, 2 * Math.PI);
    if (seen) context.fill();
    context.stroke();
    context.fillText(id, xOf(at[0]), yOf(at[1]) - 16);
  }
}
