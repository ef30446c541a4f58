// Unpacks the catalogue that the page carries, and searches it.
"use strict";

async function readCatalogue(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const packed = await new Response(unpacked).json();

  const genres = packed.genres.map((name, rank) => ({
    name: name ?? "(not music)",
    marker: markerFor(rank),
    tracks: [],
  }));
  const tracks = packed.tracks.map((record, number) => {
    const [id, url, title, artist, album, genreNumber, confidence, isUnsure, isStale] = record;
    const genre = genres[genreNumber];
    const name = title || id.split(id.startsWith("/") ? "/" : /[/\\]/).pop() || id;
    const track = { number, id, url, name, artist, album, genre, confidence, isUnsure, isStale };
    genre.tracks.push(track);
    return track;
  });

  const plain = (words) =>
    words
      .normalize("NFKD")
      .replace(/[\u0300-\u036f]/g, "")
      .toLowerCase();
  const texts = tracks.map((one) =>
    plain(`${one.name}\n${one.artist}\n${one.album}\n${one.genre.name}\n${one.id}`),
  );
  return {
    genres,
    tracks,
    layouts: packed.layouts,
    neighboursOf: ({ number }) =>
      packed.neighbours[number].map((other, rank) => ({
        track: tracks[other],
        similarity: packed.similarities[number][rank],
      })),
    search(query) {
      const phrase = plain(query);
      const words = phrase.split(/\s+/);
      const found = tracks.filter((one) => words.every((word) => texts[one.number].includes(word)));
      const hasPhrase = (one) => texts[one.number].includes(phrase);
      return [...found.filter(hasPhrase), ...found.filter((one) => !hasPhrase(one))];
    },
  };
}
