// Names and highlights. They go on a canvas above the plot, so that a click redraws no tracks.

const INK = "#1c2330";
const MAX_HIGHLIGHTS = 2000;
const MAX_GENRE_NAMES = 50;
const MAX_NAMED_TRACKS = 40;

// Returns the tracks that it has highlighted.
function drawMarks(chart) {
  const { canvas, selected, pointedAt } = chart;
  canvas.width = chart.width * devicePixelRatio;
  canvas.height = chart.height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  const marked = [];
  const mark = (track, radius, outline) => {
    drawMarker(context, track.genre.marker, ...chart.pixelOf(track), radius, outline);
    marked.push(track);
  };

  const radius = chart.markerSize / 2;
  const found = chart.found.filter((track) => chart.isInView(track));
  const step = Math.ceil(found.length / MAX_HIGHLIGHTS);
  for (let at = 0; at < found.length; at += step) {
    mark(found[at], radius + 1.5, found.length < 300 && INK);
  }
  if (selected) {
    const neighbours = chart.catalogue.neighboursOf(selected).map(({ track }) => track);
    context.strokeStyle = `${INK}99`;
    context.lineWidth = 1;
    for (const track of neighbours) {
      context.moveTo(...chart.pixelOf(selected));
      context.lineTo(...chart.pixelOf(track));
    }
    context.stroke();
    for (const track of neighbours) mark(track, Math.max(5, radius + 1), INK);
  }
  drawNames(chart, context);
  for (const track of [selected, pointedAt].filter(Boolean)) {
    const size = Math.max(6, radius + 2);
    context.beginPath();
    context.arc(...chart.pixelOf(track), size + 5, 0, 2 * Math.PI);
    Object.assign(context, { fillStyle: "#fffc", strokeStyle: INK, lineWidth: 2 });
    context.fill();
    context.stroke();
    mark(track, size, INK);
  }
  return marked;
}

// Tracks are named once few are in view, and genres until then.
function drawNames(chart, context) {
  const inView = [];
  for (const track of chart.catalogue.tracks) {
    if (chart.shown.has(track.genre) && chart.isInView(track)) inView.push(track);
    if (inView.length > MAX_NAMED_TRACKS) break;
  }
  const namesTracks = inView.length <= MAX_NAMED_TRACKS;
  const genres = chart.catalogue.genres.filter((genre) => chart.shown.has(genre));
  const names = namesTracks
    ? inView.map((track) => [track.name, track])
    : genres.slice(0, MAX_GENRE_NAMES).map((genre) => [genre.name, chart.hearts.get(genre)]);
  Object.assign(context, {
    font: `${namesTracks ? "12px" : "600 14px"} system-ui, sans-serif`,
    textAlign: "center",
    textBaseline: "middle",
    lineJoin: "round",
    lineWidth: 4,
    strokeStyle: "#fff",
    fillStyle: INK,
  });
  const taken = [];
  for (const [name, track] of names) {
    const letters = [...name];
    const text = letters.length > 28 ? `${letters.slice(0, 27).join("")}…` : name;
    const [x, centreY] = chart.pixelOf(track);
    const y = centreY + (namesTracks ? chart.markerSize / 2 + 14 : 0);
    const reach = context.measureText(text).width / 2 + 2;
    if (taken.some((one) => Math.abs(one.x - x) < one.reach + reach && Math.abs(one.y - y) < 16)) {
      continue;
    }
    taken.push({ x, y, reach });
    context.strokeText(text, x, y);
    context.fillText(text, x, y);
  }
}

// The track with the most of its genre close by: a genre's mean may lie among other genres.
function heartOf({ tracks }, { x, y }) {
  const step = Math.ceil(tracks.length / 200);
  const some = tracks.filter((_, at) => at % step === 0);
  const crowding = some.map(({ number: one }) =>
    some.reduce(
      (sum, { number }) =>
        sum + 1 / (5000 ** 2 + (x[number] - x[one]) ** 2 + (y[number] - y[one]) ** 2),
      0,
    ),
  );
  return some[crowding.indexOf(Math.max(...crowding))];
}
