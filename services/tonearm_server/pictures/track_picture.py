"""The picture of `classify --plot`: waveform, mel spectrogram, chromagram and genre over time."""

import io
import string
import unicodedata
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import librosa
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import MultipleLocator, PercentFormatter

from tonearm import Classification
from tonearm_server.audio.samples import SAMPLE_RATE
from tonearm_server.pictures.fonts import families_for
from tonearm_server.pictures.sound_columns import BAND_COUNT, SoundColumns

MAX_GENRE_ROWS = 12

_NOT_MUSIC = "(not music)"
_HERTZ_TICKS = (250, 500, 1000, 2000, 4000, 8000)
_NOTE_TICKS = {0: "C", 2: "D", 4: "E", 5: "F", 7: "G", 9: "A", 11: "B"}
_TIME_STEPS = (0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)
_MAX_TIME_TICKS = 12
_MAX_TITLE_WIDTH = 84
_MAX_GENRE_WIDTH = 24
_STYLE = {
    "text.parse_math": False,  # or a name with two dollar signs is read as a formula
    "font.size": 10,
    "axes.titlesize": 11,
    "axes.titlelocation": "left",
    "axes.edgecolor": "#aab2bf",
    "text.color": "#1c2330",
}


@dataclass(frozen=True)
class HeardStretch:
    end_seconds: float
    genres: Mapping[str, float]  # empty for what is not music


def track_picture(
    name: str,
    whole: Classification,
    sound: SoundColumns,
    stretches: Sequence[HeardStretch],
    *,
    file_format: str,
) -> bytes:
    text = string.ascii_letters + name + whole.model + "".join(whole.genres)
    style = {**_STYLE, "font.family": families_for(text)}
    content = io.BytesIO()
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        draw_track(name, whole, sound, stretches).savefig(content, format=file_format, dpi=130)
    return content.getvalue()


def draw_track(
    name: str, whole: Classification, sound: SoundColumns, stretches: Sequence[HeardStretch]
) -> Figure:
    figure = Figure(figsize=(12, 9.2), layout="constrained")
    title = f"{_shown(name, _MAX_TITLE_WIDTH)}\n{_verdict(whole)}"
    figure.suptitle(title, fontsize=14, linespacing=1.5)
    waveform, mel, chroma, genres = figure.subplots(4, sharex=True, height_ratios=(4, 8, 5, 7))
    _draw_waveform(waveform, sound)
    _draw_mel(mel, sound)
    _draw_chroma(chroma, sound)
    _draw_genres(genres, stretches)
    _mark_time(genres, sound.seconds)
    return figure


def _draw_waveform(axes: Axes, sound: SoundColumns) -> None:
    times = np.linspace(0, sound.seconds, len(sound.rms))
    axes.fill_between(times, sound.lowest, sound.highest, color="#8fbadd", lw=0, label="Peak")
    axes.fill_between(times, -sound.rms, sound.rms, color="#0b62a4", lw=0, label="RMS")
    reach = 1.05 * max(-sound.lowest.min(), sound.highest.max(), 1e-3)
    axes.set(title="Waveform", ylabel="Amplitude", ylim=(-reach, reach))
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, handlelength=1)


def _draw_mel(axes: Axes, sound: SoundColumns) -> None:
    extent = (0, sound.seconds, 0, BAND_COUNT)
    image = axes.imshow(
        sound.mel_db, "magma", aspect="auto", origin="lower", extent=extent, vmin=-80, vmax=0
    )
    heights = BAND_COUNT * librosa.hz_to_mel(_HERTZ_TICKS) / librosa.hz_to_mel(SAMPLE_RATE / 2)
    axes.set_yticks(heights, [f"{hertz:,}" for hertz in _HERTZ_TICKS])
    axes.set(title="Mel spectrogram", ylabel="Hz")
    _add_scale(axes, image, "Level", "{x:.0f} dB")


def _draw_chroma(axes: Axes, sound: SoundColumns) -> None:
    edges = np.linspace(0, sound.seconds, sound.chroma.shape[1] + 1)
    mesh = axes.pcolormesh(
        edges, np.arange(13) - 0.5, sound.chroma, cmap="cividis", vmin=0, vmax=1, rasterized=True
    )
    axes.set_yticks(list(_NOTE_TICKS), _NOTE_TICKS.values(), fontsize=8)
    axes.set(title="Chromagram", ylabel="Pitch class")
    _add_scale(axes, mesh, "Strength", PercentFormatter(1))


def _draw_genres(axes: Axes, stretches: Sequence[HeardStretch]) -> None:
    """A named row for each genre needs no colours to be told apart."""
    answers = [one.genres or {_NOT_MUSIC: 1.0} for one in stretches]
    names = np.array(sorted({name for answer in answers for name in answer}))
    shares = np.array([[answer.get(name, 0) for answer in answers] for name in names])
    # The peak keeps a genre that leads only briefly.
    kept = np.argsort(-shares.max(axis=1) - shares.mean(axis=1))[:MAX_GENRE_ROWS]
    kept = kept[np.argsort(-shares[kept].mean(axis=1))]
    edges, rows = [0, *(one.end_seconds for one in stretches)], np.arange(len(kept) + 1) - 0.5
    mesh = axes.pcolormesh(edges, rows, shares[kept], cmap="Blues", vmin=0, vmax=1, rasterized=True)
    axes.hlines(rows[1:-1], 0, edges[-1], color="white", linewidth=1.5)
    axes.set_yticks(range(len(kept)), [_shown(name, _MAX_GENRE_WIDTH) for name in names[kept]])
    axes.invert_yaxis()
    cut = f": the {len(kept)} strongest of {len(names)}" if len(kept) < len(names) else ""
    axes.set_title(f"Genre over time{cut}")
    _add_scale(axes, mesh, "Probability", PercentFormatter(1))


def _add_scale(
    axes: Axes, colours: ScalarMappable, label: str, ticks: str | PercentFormatter
) -> None:
    slot = axes.inset_axes((1.012, 0, 0.012, 1))
    axes.figure.colorbar(colours, cax=slot, label=label, format=ticks)


def _mark_time(axes: Axes, seconds: float) -> None:
    has_hours = seconds >= 3600

    def clock(time: float, _: float) -> str:
        minutes, rest = divmod(time, 60)
        if has_hours:
            return f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
        return f"{minutes:.0f}:{rest:02.0f}" if step >= 1 else f"{minutes:.0f}:{rest:04.1f}"

    least = seconds / _MAX_TIME_TICKS
    step = next((one for one in _TIME_STEPS if one >= least), 3600 * np.ceil(least / 3600))
    axes.xaxis.set_major_locator(MultipleLocator(step))
    axes.xaxis.set_major_formatter(clock)
    unit = "hours:minutes" if has_hours else "minutes:seconds"
    axes.set(xlim=(0, seconds), xlabel=f"Time ({unit})")


def _verdict(whole: Classification) -> str:
    model = f"model: {_shown(whole.model, _MAX_GENRE_WIDTH)}"
    if whole.genre is None:
        return f"Not music  ·  {model}"
    doubt = ", unsure" if whole.verdict == "unsure" else ""
    return f"{_shown(whole.genre, _MAX_GENRE_WIDTH)} ({whole.confidence:.0%}{doubt})  ·  {model}"


def _shown(text: str, max_width: int) -> str:
    """One line that fits. A character of East Asian text is twice as wide as others."""
    text = "".join("\ufffd" if unicodedata.category(one) in ("Cc", "Cs") else one for one in text)
    widths = np.cumsum([1 + (unicodedata.east_asian_width(one) in "WF") for one in text])
    fitting = int(np.searchsorted(widths, max_width, side="right"))
    return text if fitting == len(text) else text[: fitting - 1] + "…"
