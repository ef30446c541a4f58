// Chooses the tracks to draw, so that a browser without a graphics card stays quick.

const MAX_DRAWN = 10000;
const BACKDROP_COUNT = 1500; // drawn outside the view, for a drag to reveal

// A fixed order that favours no artist or genre.
function scattered(tracks) {
  const key = ({ number }) => (number * 0.6180339887498949) % 1;
  return [...tracks].sort((one, other) => key(one) - key(other));
}

// Where markers would cover one another, one track stands for its square. A lone track always stays.
function thin(tracks, chart) {
  const inView = tracks.filter((track) => chart.isInView(track));
  if (tracks.length <= MAX_DRAWN)
    return { drawn: tracks, inViewCount: inView.length, hiddenCount: 0 };
  let kept = inView;
  for (let side = 3; kept.length > MAX_DRAWN; side++) {
    const columns = Math.ceil(chart.width / side);
    const taken = new Uint8Array(columns * Math.ceil(chart.height / side));
    kept = inView.filter((track) => {
      const square =
        Math.floor(chart.yOf(track) / side) * columns + Math.floor(chart.xOf(track) / side);
      return !taken[square] && (taken[square] = 1);
    });
  }
  const backdrop = tracks.slice(0, BACKDROP_COUNT).filter((track) => !chart.isInView(track));
  return {
    drawn: [...kept, ...backdrop],
    inViewCount: inView.length,
    hiddenCount: inView.length - kept.length,
  };
}
