
const FIRST_SURROUNDING = 9; // the label from which the vessels and the ear canal are numbered

async function unpackMesh(packed, step) {
  const vertices = Float32Array.from(new Int16Array(await unpack(packed.vertices)), (value) => value * step);
  const faces = new Uint16Array(await unpack(packed.faces)), normals = new Float32Array(vertices.length);
  const vertex = (index) => [...vertices.subarray(3 * index, 3 * index + 3)];
  for (let face = 0; face < faces.length; face += 3) {
    const [a, b, c] = [0, 1, 2].map((corner) => vertex(faces[face + corner]));
    const normal = cross(along(b, a, -1), along(c, a, -1));
    for (let part = 0; part < 9; part++) normals[3 * faces[face + (part / 3 | 0)] + part % 3] += normal[part % 3];
  }
  return { label: packed.label, vertices, faces, normals };
}

// Draws the meshes with a depth buffer of its own, so that it needs no graphics card and prints as it looks.
function drawSurfaces(canvas, ear, { yaw, pitch }, shown) {
  const [left, back, top] = ear.axes, field = shown.surroundings ? 70 : 38, size = canvas.width;
  const right = along(scaled(left, Math.cos(yaw)), back, Math.sin(yaw)), level = cross(top, right);
  const up = along(scaled(top, Math.cos(pitch)), level, Math.sin(pitch)), away = cross(up, right);
  const image = new ImageData(size, size), depths = new Float32Array(size * size).fill(Infinity);
  new Uint32Array(image.data.buffer).fill(0xff181818);
  for (const { label, vertices, faces, normals } of ear.meshes) {
    if (label >= FIRST_SURROUNDING && !shown.surroundings) continue;
    const placed = Array.from({ length: vertices.length / 3 }, (_, index) => {
      const [point, normal] = [vertices, normals].map((each) => each.subarray(3 * index, 3 * index + 3));
      const light = 0.3 + 0.7 * Math.abs(dot(normal, away)) / Math.hypot(...normal);
      return [size * (0.5 + dot(point, right) / field), size * (0.45 - dot(point, up) / field), dot(point, away), light];
    });
    for (let face = 0; face < faces.length; face += 3) {
      fillTriangle(image, depths, placed[faces[face]], placed[faces[face + 1]], placed[faces[face + 2]], ear.colours[label]);
    }
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  annotate(canvas, ear.side, { right, up }, field);
}

// Each corner is x, y, depth and light.
function fillTriangle(image, depths, a, b, c, colour) {
  const area = (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1]), size = image.width;
  const first = (axis) => Math.max(0, Math.ceil(Math.min(a[axis], b[axis], c[axis])));
  const last = (axis) => Math.min(size - 1, Math.max(a[axis], b[axis], c[axis]));
  for (let y = first(1), left = first(0), right = last(0), bottom = last(1); y <= bottom; y++) {
    for (let x = left; x <= right; x++) {
      const u = ((b[0] - x) * (c[1] - y) - (c[0] - x) * (b[1] - y)) / area;
      const v = ((c[0] - x) * (a[1] - y) - (a[0] - x) * (c[1] - y)) / area;
      const w = 1 - u - v, depth = u * a[2] + v * b[2] + w * c[2], at = y * size + x;
      if (!(u >= 0 && v >= 0 && w >= 0 && depth < depths[at])) continue;
      depths[at] = depth;
      const light = u * a[3] + v * b[3] + w * c[3];
      for (let channel = 0; channel < 3; channel++) image.data[4 * at + channel] = colour[channel] * light;
    }
  }
}
