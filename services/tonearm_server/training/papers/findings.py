"""The tables that a run gives: our figures beside the papers'."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tonearm_server.training.papers.cache import Arrays
from tonearm_server.training.papers.scores import Score, Statistic, accuracy, score, tally
from tonearm_server.training.papers.splits import Items, Protocol

Trials = Mapping[Protocol, Sequence[Arrays]]  # what each seed gave


@dataclass(frozen=True)
class Row:
    name: str
    published: float | None
    genres: tuple[str, ...]  # the order of the confusion matrices
    scores: dict[Protocol, Score]  # the paper's own protocol comes first

    @classmethod
    def of(
        cls,
        name: str,
        items: Items,
        trials: Trials,
        method: str,
        *,
        statistic: Statistic = accuracy,
        published_percent: float | None = None,
        tested: str = "tested",
    ) -> "Row":
        scores = {
            protocol: score(tally(items, seeds, method, tested), statistic)
            for protocol, seeds in trials.items()
        }
        published = None if published_percent is None else round(published_percent / 100, 4)
        return cls(name, published, items.genre_names, scores)

    @property
    def differs(self) -> bool:
        """Whether the paper's figure lies outside our interval, under the paper's protocol."""
        ours = next(iter(self.scores.values()))
        low, high = ours.interval
        return (
            self.published is not None and ours.has_interval and not low <= self.published <= high
        )


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    rows: list[Row]
    notes: list[str] = field(default_factory=list)

    def rows_named(self, *names: str) -> list[Row]:
        return [row for name in names for row in self.rows if row.name == name]
