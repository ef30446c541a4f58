"""An evaluation as the terminal shows it."""

from collections import Counter
from collections.abc import Iterable

from tonearm_server.cli.evaluation import Evaluation
from tonearm_server.cli.report import Report
from tonearm_server.cli.wording import counted, listed, stated_accuracy

_LISTED_COUNT = 5  # of mistakes and confusions


def print_summary(evaluation: Evaluation, report: Report) -> None:
    report.section(
        f"{stated_accuracy(evaluation.accuracy, evaluation.interval)} "
        f"for {evaluation.model.name} on {counted(evaluation.tested_count, 'track')}."
    )
    for one in evaluation.genres:
        shares = {"PRECISION": _percent(one.precision), "RECALL": _percent(one.recall)}
        report.row(None, {"TRACKS": f"{one.track_count:,}", **shares, "GENRE": one.genre})
    for line in _findings(evaluation):
        report.section(line)
    if evaluation.mistakes:
        report.section("")
        report.section("The surest mistakes, which are often wrong labels:")
    for mistake in evaluation.mistakes[:_LISTED_COUNT]:
        cells = {
            "GENRE": mistake.genre or "(not music)",
            "CONFIDENCE": _percent(mistake.confidence if mistake.genre else None),
            "YOUR LABEL": mistake.label,
        }
        report.row(None, cells | {"FILE": mistake.path})
    for warning in evaluation.warnings:
        report.note(f"Note: {warning}")


def _findings(evaluation: Evaluation) -> Iterable[str]:
    sure, unsure, not_music = evaluation.verdicts.values()
    yield (
        f"Verdicts: {sure.track_count:,} sure"
        + (f" ({sure.accuracy:.0%} right)" if sure.track_count else "")
        + f", {unsure.track_count:,} unsure"
        + (f" (best guess {unsure.accuracy:.0%} right)" if unsure.track_count else "")
        + f", {not_music.track_count:,} not music (counted as wrong)."
    )
    if confusions := Counter((one.label, one.genre) for one in evaluation.mistakes):
        pairs = confusions.most_common(_LISTED_COUNT)
        named = (f"{label} as {genre or 'not music'} ({n:,})" for (label, genre), n in pairs)
        yield f"Most often misheard: {listed(named)}."
    if calibration := evaluation.calibration:
        yield f"Calibration: confidence is {100 * calibration.error:.1f} points from accuracy."
    if found := evaluation.recommender:
        yield (
            f"Recommender: {found.precision:.1%} of a track's {found.neighbour_count} nearest by "
            f"other artists share the label (chance: {found.chance:.1%})."
        )
    else:
        yield "Recommender: not scored, as that needs tracks by two artists."
    if evaluation.unknown_labels:
        named = (f"{one.label} ({one.track_count:,})" for one in evaluation.unknown_labels)
        yield f"Left out for labels that the model does not know: {listed(named)}."
    if evaluation.failures:
        reasons = Counter(one.error.reason for one in evaluation.failures).most_common()
        named = (f"{reason} ({count:,})" for reason, count in reasons)
        yield f"Left out as failed: {listed(named)}."
    if evaluation.copy_count:
        yield f"Left out as copies: {evaluation.copy_count:,}."


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"
