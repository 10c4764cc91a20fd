// Vectors, and the packed volumes of viewer_data.py. Positions are LPS millimetres.
"use strict";

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const along = (point, direction, distance) => point.map((value, axis) => value + distance * direction[axis]);
const scaled = (direction, factor) => direction.map((value) => value * factor);

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

class Volume {
  static async of(packed) {
    const voxels = new Uint8Array(await unpack(packed.steps));
    for (let index = 1; index < voxels.length; index++) voxels[index] += voxels[index - 1];
    return Object.assign(new Volume(), { voxels, size: packed.size, toIndex: packed.toIndex });
  }

  // Writes a square of samples into `values`, row by row, where the volume has a value above `blank`.
  sample(values, corner, right, down, { nearest = false, blank = -1 } = {}) {
    const { voxels, size: [width, height, depth], toIndex } = this, pixels = Math.sqrt(values.length);
    const start = toIndex.map((row) => dot(row, corner) + row[3]), plane = width * height;
    const [di, dj, dk] = toIndex.map((row) => dot(row, right)), step = toIndex.map((row) => dot(row, down));
    const between = (at, share) => voxels[at] + share * (voxels[at + 1] - voxels[at]);
    for (let y = 0, pixel = 0; y < pixels; y++) {
      let [i, j, k] = along(start, step, y);
      for (let x = 0; x < pixels; x++, pixel++, i += di, j += dj, k += dk) {
        if (i < 0 || j < 0 || k < 0 || i >= width - 1 || j >= height - 1 || k >= depth - 1) continue;
        let value;
        if (nearest) {
          value = voxels[Math.round(i) + Math.round(j) * width + Math.round(k) * plane];
        } else {
          const at = (i | 0) + (j | 0) * width + (k | 0) * plane, u = i % 1, v = j % 1, w = k % 1;
          value = (1 - w) * ((1 - v) * between(at, u) + v * between(at + width, u))
            + w * ((1 - v) * between(at + plane, u) + v * between(at + plane + width, u));
        }
        if (value > blank) values[pixel] = value;
      }
    }
  }
}

// The side, a scale bar, and the patient's directions at the right and top edges.
function annotate(canvas, side, view, field) {
  const pen = canvas.getContext("2d"), size = canvas.width, letter = Math.max(size / 26, 13);
  const direction = (vector) => [0, 1, 2]
    .filter((axis) => Math.abs(vector[axis]) > 0.4)
    .sort((a, b) => Math.abs(vector[b]) - Math.abs(vector[a]))
    .map((axis) => ["RL", "AP", "IS"][axis][+(vector[axis] > 0)]).join("");
  const write = (text, x, y, align, weight = "") => {
    Object.assign(pen, { font: `${weight} ${letter}px sans-serif`, textAlign: align, lineWidth: 3, strokeStyle: "#000" });
    pen.strokeText(text, x, y);
    pen.fillText(text, x, y);
  };
  pen.fillStyle = "#fff";
  write(`${side[0].toUpperCase()}${side.slice(1)}`, 5, 1.1 * letter, "left", "bold");
  write(direction(view.up), size / 2, 1.1 * letter, "center");
  write(direction(view.right), size - 4, size / 2, "right");
  write("5 mm", size - 6, size - 14, "right");
  pen.fillRect(size - 6, size - 9, -5 * size / field, 3);
}
