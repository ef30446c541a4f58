// A colour and a shape for each genre. No two of the largest 70 share both.

// Paul Tol's "muted" scheme for colour-blind readers, and one orange. Of the first ten genres,
// those that share a shape have one dark colour and one light.
const COLOURS = [
  "#332288",
  "#88ccee",
  "#117733",
  "#cc6677",
  "#999933",
  "#aa4499",
  "#44aa99",
  "#ee7733",
  "#882255",
  "#ddcc77",
];
// Plotly's name, what evens out its size there, and an outline that reaches about 1 from the centre.
const SHAPES = [
  ["circle", 1, "M1 0A1 1 0 1 1-1 0A1 1 0 1 1 1 0"],
  ["square", 0.95, "M-.9-.9H.9V.9H-.9Z"],
  ["diamond", 1, "M0-1.2L1.2 0L0 1.2L-1.2 0Z"],
  ["triangle-up", 1.35, "M0-1.1L1.15 .9H-1.15Z"],
  ["cross", 1, "M-.4-1.1H.4V-.4H1.1V.4H.4V1.1H-.4V.4H-1.1V-.4H-.4Z"],
  ["triangle-down", 1.35, "M0 1.1L1.15-.9H-1.15Z"],
  [
    "x",
    1,
    "M0-.5L.55-1.05L1.05-.55L.5 0L1.05 .55L.55 1.05L0 .5L-.55 1.05L-1.05 .55L-.5 0L-1.05-.55L-.55-1.05Z",
  ],
].map(([symbol, scale, outline]) => ({ symbol, scale, path: new Path2D(outline) }));

function markerFor(rank) {
  if (rank >= COLOURS.length * SHAPES.length) return { colour: "#aab2bf", ...SHAPES[0] };
  return { colour: COLOURS[rank % COLOURS.length], ...SHAPES[rank % SHAPES.length] };
}

function drawMarker(context, marker, x, y, radius, outline) {
  context.save();
  context.translate(x, y);
  context.scale(radius, radius);
  context.fillStyle = marker.colour;
  context.fill(marker.path);
  if (outline) {
    context.strokeStyle = outline;
    context.lineWidth = 1.2 / radius;
    context.stroke(marker.path);
  }
  context.restore();
}

function swatch(marker) {
  const canvas = Object.assign(document.createElement("canvas"), { width: 42, height: 42 });
  canvas.className = "swatch";
  drawMarker(canvas.getContext("2d"), marker, 21, 21, 17);
  return canvas;
}
