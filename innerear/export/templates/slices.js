
const HEAT = [255, 70, 30], CALIPER = "#ffe14d";
const NEAR_PLANE = 0.5; // mm; calipers farther from the slice are dashed

// Draws one slice of an ear. `view` has a centre and the directions right and up; `shown` has the controls' values.
function drawSlice(canvas, ear, view, shown) {
  const size = canvas.width, pixel = shown.field / size, normal = cross(view.up, view.right);
  const centre = along(view.centre, normal, shown.depth), half = (shown.field - pixel) / 2;
  const square = [along(along(centre, view.right, -half), view.up, half), scaled(view.right, pixel), scaled(view.up, -pixel)];
  const [greys, heat, labels] = [0, 0, 0].map(() => new Float32Array(size * size));
  for (const scan of [...ear.scans].reverse()) scan.sample(greys, ...square);
  if (shown.heat && ear.heat) ear.heat.sample(heat, ...square);
  if (shown.outlines) for (const each of [...ear.outlines].reverse()) each.sample(labels, ...square, { nearest: true, blank: 0 });

  const image = new ImageData(size, size), pen = canvas.getContext("2d");
  for (let at = 0; at < greys.length; at++) {
    const share = (greys[at] * ear.greyStep + ear.darkest - shown.level) / shown.window + 0.5;
    const grey = 255 * Math.min(Math.max(share, 0), 1), tint = 0.55 * heat[at] / 255, label = labels[at];
    const isEdge = label && [-1, 1, -size, size].some((step) => labels[at + step] !== label);
    for (let channel = 0; channel < 3; channel++) {
      image.data[4 * at + channel] = isEdge ? ear.colours[label][channel] : grey + (HEAT[channel] - grey) * tint;
    }
    image.data[4 * at + 3] = 255;
  }
  pen.putImageData(image, 0, 0);

  const points = (view.ends ?? (view.place ? [view.place] : [])).map((point) => along(point, centre, -1));
  const places = points.map((point) => [size / 2 + dot(point, view.right) / pixel, size / 2 - dot(point, view.up) / pixel]);
  Object.assign(pen, { strokeStyle: CALIPER, lineWidth: size / 256 });
  pen.setLineDash(points.some((point) => Math.abs(dot(point, normal)) > NEAR_PLANE) ? [5, 5] : []);
  pen.beginPath();
  for (const place of places) pen.lineTo(...place);
  for (const [x, y] of places) {
    const radius = view.ends ? size / 150 : 1.5 / pixel;
    pen.moveTo(x + radius, y);
    pen.arc(x, y, radius, 0, 2 * Math.PI);
  }
  pen.stroke();
  pen.setLineDash([]);
  annotate(canvas, ear.side, view, shown.field);
}
