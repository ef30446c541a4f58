"""Counts, lists and accuracies as they stand in a sentence."""

from collections.abc import Iterable

_MAX_NAMES = 20


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Iterable[str]) -> str:
    every = list(names)
    rest = f" and {len(every) - _MAX_NAMES:,} more" if len(every) > _MAX_NAMES else ""
    return ", ".join(every[:_MAX_NAMES]) + rest


def stated_accuracy(accuracy: float, interval: tuple[float, float]) -> str:
    return f"Accuracy {accuracy:.1%} (95% interval {interval[0]:.1%} to {interval[1]:.1%})"
