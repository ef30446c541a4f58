"""Draws a table's figures and confusion matrices."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tonearm_server.training.papers.canvas import COLOURS, MARKERS, save
from tonearm_server.training.papers.findings import Row, Table
from tonearm_server.training.papers.splits import Protocol


def plot_scores(table: Table, out: Path) -> None:
    figure = Figure((9, 1.5 + 0.4 * len(table.rows)), layout="constrained")
    axes = figure.subplots()
    places = np.arange(len(table.rows))
    protocols = list(table.rows[0].scores)
    for index, protocol in enumerate(protocols):
        scores = [row.scores[protocol] for row in table.rows]
        heights = places + 0.25 * (index - (len(protocols) - 1) / 2)
        style = list(Protocol).index(protocol)
        low, high = 100 * np.transpose([score.interval for score in scores])
        axes.hlines(heights, low, high, COLOURS[style])
        values = [100 * score.value for score in scores]
        axes.plot(values, heights, MARKERS[style], color=COLOURS[style], label=protocol.value)
    if stated := [(100 * row.published, y) for y, row in enumerate(table.rows) if row.published]:
        axes.plot(*np.transpose(stated), "k|", markersize=18, markeredgewidth=2, label="the paper")
    axes.set_yticks(places, [row.name for row in table.rows])
    axes.set_yticks(places + 0.5, minor=True)
    axes.tick_params(which="minor", length=0)
    axes.set(xlim=(0, 100), ylim=(len(places) - 0.5, -0.5), xlabel="%, with 95% intervals")
    axes.grid(axis="x", color="0.9")
    axes.grid(axis="y", which="minor", color="0.9")
    figure.suptitle(table.title)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    save(figure, out / f"{table.name}.png")


def plot_confusions(table: Table, rows: Sequence[Row], out: Path) -> None:
    side = 2.4 + 0.25 * len(rows[0].genres)
    column_count = len(rows[0].scores)
    figure = Figure(
        (max(7, side * column_count), (side + 0.3) * len(rows) + 0.8), layout="compressed"
    )
    for row, line in zip(
        rows, figure.subplots(len(rows), column_count, squeeze=False), strict=True
    ):
        for axes, (protocol, score) in zip(line, row.scores.items(), strict=True):
            _draw_confusion(axes, score.confusion, row.genres)
            axes.set_title(f"{row.name}\n{protocol.value}: {score.value:.1%}", fontsize=10)
    figure.suptitle(f"{table.title}\nPer cent of each true genre")
    save(figure, out / f"{table.name}-confusion.png")


def _draw_confusion(axes: Axes, counts: list[list[int]], genres: Sequence[str]) -> None:
    shares = 100 * np.array(counts) / np.sum(counts, axis=1, keepdims=True)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
    for (true, named), share in np.ndenumerate(shares):
        colour = "white" if share > 60 else "black"
        axes.text(named, true, f"{share:.0f}", ha="center", va="center", color=colour, fontsize=9)
    axes.set_xticks(range(len(genres)), genres, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(genres)), genres)
    axes.set(xlabel="named genre", ylabel="true genre")
