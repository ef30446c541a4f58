// The legend, the search and the panel. The catalogue's text enters the page as text nodes alone.

const MAX_RESULTS = 50;

const byId = (id) => document.getElementById(id);
const counted = (number) => number.toLocaleString("en");

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function rowButton(marker, lines, figure, onclick) {
  const names = element("span", "names", ...lines);
  const row = element("button", "row", swatch(marker), names, element("small", "", figure));
  return Object.assign(row, { onclick });
}

function describe(track) {
  const { genre, confidence, isUnsure } = track;
  const certainty = confidence === null ? "" : `${confidence}%${isUnsure ? ", unsure" : ""}`;
  return [
    element("strong", "", track.name),
    ...[track.artist, track.album].filter(Boolean).map((text) => element("div", "", text)),
    element(
      "div",
      "genre",
      swatch(genre.marker),
      element("bdi", "", genre.name),
      element("span", "muted", certainty),
    ),
  ];
}

function showTooltip(chart, track) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !track;
  if (!track) return;
  tooltip.replaceChildren(...describe(track));
  const [x, y] = chart.pixelOf(track);
  const beside = (at, size, room) => Math.max(0, at + 14 + size > room ? at - 14 - size : at + 14);
  tooltip.style.left = `${beside(x, tooltip.offsetWidth, chart.width)}px`;
  tooltip.style.top = `${beside(y, tooltip.offsetHeight, chart.height)}px`;
}

function trackRow(chart, track, figure = "") {
  const about = [track.artist, track.genre.name].filter(Boolean).join(" · ");
  const lines = [element("span", "", track.name), element("small", "", about)];
  return Object.assign(
    rowButton(track.genre.marker, lines, figure, () => select(chart, track)),
    {
      title: track.id,
      onpointerenter: () => chart.highlight({ pointedAt: track }),
      onpointerleave: () => chart.highlight({ pointedAt: null }),
    },
  );
}

function select(chart, track) {
  chart.highlight({ selected: track, pointedAt: null });
  byId("selection").hidden = !track;
  showHint();
  play(track?.url);
  if (!track) return;
  const notes = [track.id, track.isStale && "From an earlier encoder: compared by timbre alone."];
  byId("details").replaceChildren(
    ...describe(track),
    ...notes.filter(Boolean).map((note) => element("small", "", note)),
  );
  const rows = chart.catalogue
    .neighboursOf(track)
    .map((one) => trackRow(chart, one.track, `${one.similarity}%`));
  byId("neighbours").replaceChildren(...(rows.length ? rows : ["There is no other track."]));
  chart.reveal(track);
}

function play(url) {
  const player = byId("player");
  const explain = (cause) => {
    player.hidden = byId("autoplay-label").hidden = Boolean(cause);
    byId("silence").textContent = cause;
  };
  explain(url ? "" : "Nothing to play: no file was found under its id when this map was made.");
  player.onerror = () => explain("The file has moved, or this browser cannot play its format.");
  player.autoplay = byId("autoplay").checked;
  if (url) player.src = url;
  else player.removeAttribute("src");
  player.load();
}

function search(chart) {
  const query = byId("search").value.trim();
  const found = query ? chart.catalogue.search(query) : [];
  const cut = found.length > MAX_RESULTS ? `, ${MAX_RESULTS} listed` : "";
  byId("found").hidden = !query;
  byId("found-count").textContent = `${counted(found.length)} found${cut}`;
  byId("results").replaceChildren(
    ...found.slice(0, MAX_RESULTS).map((one) => trackRow(chart, one)),
  );
  showHint();
  chart.highlight({ found, pointedAt: null });
}

function showHint() {
  byId("hint").hidden = !(byId("found").hidden && byId("selection").hidden);
}

// The first click shows one genre alone, and later ones add or drop others.
function buildLegend(chart) {
  const { genres } = chart.catalogue;
  const chosen = new Set();
  const update = () => {
    const shown = new Set(chosen.size ? chosen : genres);
    rows.forEach((row, rank) => row.setAttribute("aria-pressed", shown.has(genres[rank])));
    byId("all-genres").hidden = !chosen.size;
    chart.showGenres(shown);
  };
  const rows = genres.map((genre) => {
    const name = Object.assign(element("span", "", genre.name), { title: genre.name });
    return rowButton(genre.marker, [name], counted(genre.tracks.length), () => {
      if (!chosen.delete(genre)) chosen.add(genre);
      update();
    });
  });
  byId("legend").replaceChildren(...rows);
  byId("all-genres").onclick = () => {
    chosen.clear();
    update();
  };
}

async function start() {
  const catalogue = await readCatalogue(byId("catalogue").textContent);
  const chart = new Chart(byId("chart"), byId("marks"), catalogue);
  buildLegend(chart);
  await chart.start(byId("layout").value, {
    onHover: (track) => showTooltip(chart, track),
    onClick: (track) => select(chart, track),
    onThinned: (hiddenCount) => {
      byId("thinned").hidden = !hiddenCount;
      byId("thinned").textContent =
        `Zoom in for ${counted(hiddenCount)} more tracks that lie under these.`;
    },
  });
  byId("layout").onchange = () => {
    showTooltip(chart, null);
    chart.setLayout(byId("layout").value);
  };
  byId("search").oninput = () => search(chart);
  byId("search").onkeydown = ({ key }) => {
    if (key === "Enter") byId("results").firstChild?.click();
  };
  byId("close").onclick = () => select(chart, null);
  byId("zoom-in").onclick = () => chart.zoom(2);
  byId("zoom-out").onclick = () => chart.zoom(1 / 2);
  byId("zoom-fit").onclick = () => chart.fit();
  search(chart); // for what was typed while the page loaded
  byId("status").hidden = true;
  return chart;
}

const started = start();
started.catch((error) => {
  byId("status").textContent = `This browser cannot show the map (${error.message}).`;
});
