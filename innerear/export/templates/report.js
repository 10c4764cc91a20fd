
const TURN = 0.15; // radians for each press of an arrow key

async function startViewer(section) {
  const ear = JSON.parse(section.querySelector("script").textContent);
  ear.scans = await Promise.all(ear.scans.map(Volume.of));
  ear.outlines = await Promise.all(ear.outlines.map(Volume.of));
  ear.heat &&= await Volume.of(ear.heat);
  ear.meshes = await Promise.all(ear.meshes.map((mesh) => unpackMesh(mesh, ear.vertexStep)));

  const [slice, surfaces] = section.querySelectorAll(".stage canvas");
  const controls = Object.fromEntries([...section.querySelectorAll("input")].map((input) => [input.name, input]));
  const shown = () => Object.fromEntries(Object.values(controls).map((input) => (
    [input.name, input.type === "checkbox" ? input.checked : input.valueAsNumber]
  )));
  // From the front and the ear's own side, the cochlea does not hide the canals.
  const eye = { yaw: ear.side === "right" ? -0.8 : 0.8, pitch: 0.2 };
  let view = ear.planes.mid_modiolar;

  const showSlice = () => {
    const depth = controls.depth.valueAsNumber;
    drawSlice(slice, ear, view, shown());
    slice.nextElementSibling.textContent = view.title + (depth ? `, ${depth > 0 ? "+" : ""}${depth} mm` : "");
  };
  const showAll = () => {
    showSlice();
    drawSurfaces(surfaces, ear, eye, shown());
    for (const button of section.querySelectorAll(".planes button")) {
      drawSlice(button.firstChild, ear, ear.planes[button.dataset.view], { ...shown(), depth: 0, field: 22 });
    }
  };
  const scroll = (steps) => {
    controls.depth.stepUp(steps);
    showSlice();
  };
  const turn = (across, down) => {
    eye.yaw -= across;
    eye.pitch = Math.min(Math.max(eye.pitch + down, -Math.PI / 2), Math.PI / 2);
    drawSurfaces(surfaces, ear, eye, shown());
  };

  section.addEventListener("input", ({ target }) => (["depth", "field"].includes(target.name) ? showSlice : showAll)());
  slice.addEventListener("wheel", (event) => {
    event.preventDefault();
    scroll(Math.sign(event.deltaY));
  }, { passive: false });
  onArrowsAndDrags(slice, 6, (across, down) => scroll(across - down));
  onArrowsAndDrags(surfaces, 10, (across, down) => turn(TURN * across, TURN * down));

  for (const button of document.querySelectorAll(`button[data-side=${ear.side}]`)) {
    button.addEventListener("click", () => {
      view = ear.planes[button.dataset.view] ?? ear.views[button.dataset.view];
      const length = view.ends ? Math.hypot(...along(...view.ends, -1)) : 0;
      controls.depth.value = 0;
      controls.field.value = Math.max(24, 2 * length + 8);
      showSlice();
      slice.focus({ preventScroll: true });
      slice.scrollIntoView({ block: "nearest" });
    });
  }
  document.querySelector(`.electrode[data-side=${ear.side}]`)?.addEventListener("input", ({ target }) => {
    const length = target.valueAsNumber;
    target.closest("p").querySelector("output").value = length > 0 ? describeReach(ear.insertion, length) : "";
  });
  showAll();
  section.dataset.ready = "yes";
}

// Calls `move` with whole steps across and down, of `stride` pixels for a mouse or a finger.
function onArrowsAndDrags(canvas, stride, move) {
  const arrows = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
  let from = null;
  canvas.addEventListener("keydown", (event) => {
    if (!(event.key in arrows)) return;
    event.preventDefault();
    move(...arrows[event.key]);
  });
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    from = [event.clientX, event.clientY];
  });
  canvas.addEventListener("lostpointercapture", () => { from = null; });
  canvas.addEventListener("pointermove", (event) => {
    const steps = from && [event.clientX - from[0], event.clientY - from[1]].map((pixels) => Math.trunc(pixels / stride));
    if (!steps?.some(Boolean)) return;
    from = along(from, steps, stride);
    move(...steps);
  });
}

// As `describe_reach` in findings/insertion.py words it.
function describeReach({ angle, wall_length: wall, frequency, open_length: open, limit }, length) {
  const next = wall.findIndex((each) => each >= length);
  if (next < 0) {
    return `Only ${wall.at(-1).toFixed(1)} mm ${open ? "are open" : "could be followed"}, to ${angle.at(-1)}°. ${limit ?? ""}`.trim();
  }
  const share = (length - wall[next - 1]) / (wall[next] - wall[next - 1]);
  const between = (values) => values[next - 1] + share * (values[next] - values[next - 1]);
  const text = `${length} mm would reach ${between(angle).toFixed(0)}°`;
  if (frequency.includes(null)) return `${text}. The frequency map of this cochlea is unknown.`;
  return `${text}, at about ${+Math.exp(between(frequency.map(Math.log))).toPrecision(2)} Hz.`;
}

document.getElementById("copy").addEventListener("click", ({ target }) => {
  document.getElementById("text").select();
  // The newer clipboard interface is not open to a page that is read from a file share.
  target.textContent = document.execCommand("copy") ? "Copied" : "Selected: now copy it";
});
document.querySelectorAll(".viewer").forEach(startViewer);
