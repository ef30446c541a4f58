// Plotly draws the tracks, and is given numbers alone: it would read some text as HTML.

const REST_MILLISECONDS = 120; // after a move, before the tracks in view are chosen again

// A layout is 100,000 units across. A few far outliers must not squeeze all other tracks together.
function rangeOf(values) {
  const sorted = Float32Array.from(values).sort();
  const rare = Math.floor(sorted.length / 300);
  const slack = (sorted.at(-1 - rare) - sorted[rare]) / 4;
  const low = Math.max(sorted[0], sorted[rare] - slack);
  const high = Math.min(sorted.at(-1), sorted.at(-1 - rare) + slack);
  const margin = sorted.length < 50 ? 30000 : (high - low) * 0.06 + 1;
  return [low - margin, high + margin];
}

class Chart {
  constructor(element, canvas, catalogue) {
    Object.assign(this, { element, canvas, catalogue });
    this.shown = new Set(catalogue.genres);
    this.ordered = scattered(catalogue.tracks);
    this.found = [];
    this.selected = this.pointedAt = null;
    const hasWebGl = Boolean(document.createElement("canvas").getContext("webgl"));
    this.traceType = hasWebGl ? "scattergl" : "scatter";
  }

  async start(layoutName, { onHover, onClick, onThinned }) {
    this.onThinned = onThinned;
    await this.setLayout(layoutName);
    this.element.on("plotly_hover", (event) => onHover(this.trackAt(event)));
    this.element.on("plotly_unhover", () => onHover(null));
    this.element.on("plotly_click", (event) => onClick(this.trackAt(event)));
    this.element.on("plotly_doubleclick", () => this.fit());

    // A new plot between a press and the first move would break the drag.
    let rest;
    let isPressed = false;
    const plotAtRest = () => {
      rest = setTimeout(() => (isPressed ? plotAtRest() : this.plot()), REST_MILLISECONDS);
    };
    for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel"]) {
      addEventListener(type, ({ buttons }) => (isPressed = buttons > 0), true);
    }
    const follow = (view) => {
      clearTimeout(rest);
      onHover(null);
      this.setView(view);
      this.marked = drawMarks(this);
    };
    this.element.on("plotly_relayouting", (moved) => {
      const range = (axis) =>
        this.view[axis].map((end, at) => moved[`${axis}axis.range[${at}]`] ?? end);
      follow({ x: range("x"), y: range("y") });
    });
    this.element.on("plotly_relayout", () => {
      follow({ x: this.element.layout.xaxis.range, y: this.element.layout.yaxis.range });
      plotAtRest();
    });
    addEventListener("resize", () => Plotly.Plots.resize(this.element));
  }

  setLayout(name) {
    const { x, y } = (this.points = this.catalogue.layouts[name]);
    this.home = { x: rangeOf(x), y: rangeOf(y) };
    this.hearts = new Map(
      this.catalogue.genres.map((genre) => [genre, heartOf(genre, this.points)]),
    );
    this.setView(this.home);
    return this.plot();
  }

  showGenres(genres) {
    this.shown = genres;
    return this.plot();
  }

  highlight(changes) {
    Object.assign(this, changes);
    this.element.classList.toggle("dimmed", this.found.length > 0);
    this.marked = drawMarks(this);
  }

  async plot() {
    const shown = this.ordered.filter((track) => this.shown.has(track.genre));
    const { drawn, inViewCount, hiddenCount } = thin(shown, this);
    this.markerSize = Math.max(5, Math.min(14, 48 / inViewCount ** 0.28));
    const byGenre = new Map(this.catalogue.genres.map((genre) => [genre, []]));
    for (const track of drawn) byGenre.get(track.genre).push(track.number);
    const traces = [...byGenre].map(([{ marker }, numbers]) => ({
      type: this.traceType,
      mode: "markers",
      x: numbers.map((number) => this.points.x[number]),
      y: numbers.map((number) => this.points.y[number]),
      customdata: numbers,
      hoverinfo: "none",
      marker: {
        color: marker.colour,
        symbol: marker.symbol,
        size: this.markerSize * marker.scale,
        opacity: 0.85,
      },
    }));
    const layout = {
      xaxis: { visible: false, range: [...this.view.x] },
      yaxis: { visible: false, range: [...this.view.y] },
      margin: { l: 0, r: 0, t: 0, b: 0 },
      showlegend: false,
      dragmode: "pan",
      hovermode: "closest",
    };
    const config = {
      scrollZoom: true,
      displayModeBar: false,
      doubleClick: false,
      showTips: false,
      plotGlPixelRatio: devicePixelRatio,
    };
    await Plotly.react(this.element, traces, layout, config);
    this.onThinned(hiddenCount);
    this.marked = drawMarks(this);
  }

  // A highlighted track lies on top, even one that Plotly was not given.
  trackAt({ points: [point], event }) {
    const { left, top } = this.element.getBoundingClientRect();
    const gap = (track) =>
      Math.hypot(left + this.xOf(track) - event.clientX, top + this.yOf(track) - event.clientY);
    const touched = this.marked.filter((track) => gap(track) < this.markerSize / 2 + 3);
    return (
      touched.sort((one, other) => gap(one) - gap(other))[0] ??
      this.catalogue.tracks[point.customdata]
    );
  }

  fit() {
    return this.look(this.home);
  }

  zoom(factor) {
    const centre = this.selected && this.isInView(this.selected) ? this.selected : null;
    return this.look(this.viewAround(centre, factor));
  }

  reveal(track) {
    if (!this.isInView(track)) this.look(this.viewAround(track, 1));
  }

  look({ x, y }) {
    return Plotly.relayout(this.element, { "xaxis.range": [...x], "yaxis.range": [...y] });
  }

  viewAround(track, factor) {
    const around = (axis) => {
      const [low, high] = this.view[axis];
      const centre = track ? this.points[axis][track.number] : (low + high) / 2;
      return [-1, 1].map((side) => centre + (side * (high - low)) / 2 / factor);
    };
    return { x: around("x"), y: around("y") };
  }

  setView({ x, y }) {
    this.view = { x: [...x], y: [...y] };
    ({ clientWidth: this.width, clientHeight: this.height } = this.element);
  }

  xOf({ number }) {
    const { x } = this.view;
    return ((this.points.x[number] - x[0]) / (x[1] - x[0])) * this.width;
  }

  yOf({ number }) {
    const { y } = this.view;
    return ((y[1] - this.points.y[number]) / (y[1] - y[0])) * this.height;
  }

  pixelOf(track) {
    return [this.xOf(track), this.yOf(track)];
  }

  isInView(track) {
    const x = this.xOf(track);
    const y = this.yOf(track);
    return x > 0 && x < this.width && y > 0 && y < this.height;
  }
}
