"""Paper A's pictures of the songs themselves."""

from collections.abc import Sequence
from pathlib import Path

import librosa
import numpy as np
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from tonearm_server.gaussian.gaussians import Gaussians
from tonearm_server.training.papers.canvas import COLOURS, MARKERS, save
from tonearm_server.training.papers.clustering import kl_clusters
from tonearm_server.training.papers.songs import PAPER_RATE, Song, paper_samples
from tonearm_server.training.papers.splits import Items

_WAVEFORM_COLUMNS = 600
_PITCH_CLASSES = {0: "C", 2: "D", 4: "E", 5: "F", 7: "G", 9: "A", 11: "B"}


def plot_components(songs: Sequence[Song], gaussians: Gaussians, out: Path) -> None:
    items = Items.of(songs)
    pca = PCA(2, svd_solver="full")
    points = pca.fit_transform(scale(gaussians.pack().astype(np.float64)))
    labellings = {
        "By genre": items.genres,
        "By KL k-means cluster, each matched to a genre": kl_clusters(
            gaussians, items.genres, items.songs, seed=0
        ),
    }
    figure = Figure((10, 4.8), layout="constrained")
    first, second = pca.explained_variance_ratio_
    for axes, (title, labels) in zip(figure.subplots(1, 2), labellings.items(), strict=True):
        for index, genre in enumerate(items.genre_names):
            x, y = points[labels == index].T
            axes.plot(x, y, MARKERS[index], color=COLOURS[index], markersize=4.5, label=genre)
        axes.set(title=title, xlabel=f"component 1 ({first:.0%} of the variance)")
        axes.set_ylabel(f"component 2 ({second:.0%})")
    entries = figure.axes[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", ncols=4, frameon=False, markerscale=1.5)
    figure.suptitle("Paper A: the songs' first two principal components")
    save(figure, out / "a-components.png")


def plot_examples(songs: Sequence[Song], out: Path) -> None:
    """The waveform and chromagram of each genre's first clip."""
    firsts = list({song.genre: song for song in reversed(songs)}.values())[::-1]
    figure = Figure((11, 2.1 * len(firsts) + 0.5), layout="constrained")
    for song, (left, right) in zip(firsts, figure.subplots(len(firsts), 2), strict=True):
        samples = paper_samples(song.path)
        seconds = len(samples) / PAPER_RATE
        peaks = np.array([np.abs(run).max() for run in np.array_split(samples, _WAVEFORM_COLUMNS)])
        left.fill_between(
            np.linspace(0, seconds, len(peaks)), -peaks, peaks, color=COLOURS[2], lw=0
        )
        left.set(title=f"{song.genre}: waveform", xlim=(0, seconds), ylim=(-1.05, 1.05))
        chroma = librosa.feature.chroma_stft(y=samples, sr=PAPER_RATE)
        extent = (0, seconds, -0.5, 11.5)
        image = right.imshow(chroma, "cividis", aspect="auto", origin="lower", extent=extent)
        image.set(interpolation="nearest", clim=(0, 1))
        right.set_yticks(list(_PITCH_CLASSES), list(_PITCH_CLASSES.values()), fontsize=8)
        right.set_title(f"{song.genre}: chromagram")
        figure.colorbar(image, ax=right, pad=0.02)
    figure.supxlabel("seconds")
    save(figure, out / "a-examples.png")
