"""Times calls side by side, and shows figures with their spread beside their targets."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from tests.benchmarks.material import show

CLIENT_COUNT = 8

_MIN_ROUNDS = 3
_MIN_ROUNDS_FOR_PERCENTILES = 10


def seconds_for(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def rate_of(work, items):
    """Items a second, with `CLIENT_COUNT` threads that each take the next when they are done."""
    with ThreadPoolExecutor(CLIENT_COUNT) as pool:
        return len(items) / seconds_for(lambda: list(pool.map(work, items)))


def interleaved(*measures, seconds=0.0):
    """Take turns for `seconds` and at least three rounds. Returns each measure's figures."""
    rounds, deadline = [], time.perf_counter() + seconds
    while len(rounds) < _MIN_ROUNDS or time.perf_counter() < deadline:
        rounds.append([measure() for measure in measures])
    return np.transpose(rounds)


@dataclass(frozen=True)
class Target:
    at_most: float | None = None
    at_least: float | None = None

    def verdict(self, figure):
        if self.at_most is not None:
            return f"at most {self.at_most:g}, {'met' if figure <= self.at_most else 'MISSED'}"
        return f"at least {self.at_least:g}, {'met' if figure >= self.at_least else 'MISSED'}"


def show_figures(name, figures, unit="", target=None):
    """The median, then the 10th to 90th percentile, or the whole range if there are few."""
    figures = np.atleast_1d(figures)
    margin = 10 if len(figures) >= _MIN_ROUNDS_FOR_PERCENTILES else 0
    low, median, high = np.percentile(figures, [margin, 50, 100 - margin])
    digits = 2 if abs(median) < 10 else 1 if abs(median) < 100 else 0
    spread = f" ({low:.{digits}f} to {high:.{digits}f})" if len(figures) > 1 else ""
    value = f"{median:.{digits}f} {unit}".rstrip() + spread
    show(f"  {name}", value, target.verdict(median) if target else "")


def heading(text):
    print(f"\n{text}", flush=True)


def milliseconds(seconds):
    return f"{np.median(seconds) * 1000:,.1f} ms"
