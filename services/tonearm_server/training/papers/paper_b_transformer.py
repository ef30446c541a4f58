"""Paper B's transformer: on clean and noisy clips, with noise reduction, and in int8."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

from tonearm_server.audio.spectrogram import FRONT_END
from tonearm_server.training.papers import published, score_plots
from tonearm_server.training.papers.cache import Arrays, fingerprint
from tonearm_server.training.papers.findings import Row, Table, Trials
from tonearm_server.training.papers.from_scratch import train
from tonearm_server.training.papers.noisy_pieces import (
    PIECE_COUNT,
    Condition,
    Noise,
    Pieces,
    make_pieces,
)
from tonearm_server.training.papers.splits import Indices, Items, Protocol, split
from tonearm_server.training.papers.study import Study

_SEED_COUNT = 3
_STEP_COUNT, _QUICK_STEP_COUNT = 500, 4
_BATCH_SIZE, _QUICK_BATCH_SIZE = 32, 8
_LONGER_FACTOR = 5
_TEST_SHARE = 700 / 4000
_INT8 = "int8"
_TESTS = {  # by what the model was trained on
    Condition.CLEAN: tuple(Condition),
    Condition.NOISY: (Condition.NOISY, Condition.CLEAN),
    Condition.NOISY_REDUCED: (Condition.NOISY_REDUCED,),
}


def transformer_tables(
    study: Study, noise: Noise, step_count: int | None, out: Path | None
) -> list[Table]:
    step_count = step_count or (_QUICK_STEP_COUNT if study.quick else _STEP_COUNT)
    batch_size = _QUICK_BATCH_SIZE if study.quick else _BATCH_SIZE
    protocols = [Protocol.PIECES, Protocol.ARTISTS if study.knows_artists else Protocol.SONGS]
    pieces = cache(partial(make_pieces, study, noise))  # not made at all if every trial is cached
    noises = {kind: list(map(fingerprint, files)) for kind, files in noise.files.items()}

    def trials(trained_on: Condition, steps: int, seeds: range) -> Trials:
        in_int8 = trained_on is Condition.NOISY and steps == step_count
        settings = [FRONT_END, noises, noise.snr_db, trained_on.name, steps, batch_size, in_int8]
        run = partial(_trial, study, pieces, trained_on, steps, batch_size, in_int8)
        return study.trials("transformer", settings, protocols, seeds, run)

    def row(trained_on: Condition, tested_on: Condition, found: Trials, variant: str = "") -> Row:
        is_papers = trained_on is tested_on and tested_on.copy_count > 1 and variant != _INT8
        name = f"{trained_on.value} / {'same' if trained_on is tested_on else tested_on.value}"
        return Row.of(
            f"{name}, {variant}" if variant else name,
            _items(study, tested_on),
            found,
            _INT8 if variant == _INT8 else tested_on.name,
            tested=f"tested {tested_on.name}",
            published_percent=published.B_TRANSFORMER if is_papers else None,
        )

    rows = []
    for trained_on, tests in _TESTS.items():
        found = trials(trained_on, step_count, study.seeds(_SEED_COUNT))
        rows += [row(trained_on, tested_on, found) for tested_on in tests]
        if trained_on is Condition.NOISY:
            rows.append(row(trained_on, trained_on, found, _INT8))
    longer = trials(Condition.NOISY, _LONGER_FACTOR * step_count, range(1))
    variant = f"{_LONGER_FACTOR * step_count:,} steps, 1 seed"
    rows.append(row(Condition.NOISY, Condition.NOISY, longer, variant))
    notes = [f"From scratch, for {step_count:,} steps of {batch_size} patches.", noise.describe()]
    title = "Paper B: the transformer's accuracy on 10 s clips (trained on / tested on)"
    table = Table("b-transformer", title, rows, notes)
    if out:
        score_plots.plot_scores(table, out)
        score_plots.plot_confusions(table, [row for row in rows if row.published], out)
    return [table]


def _items(study: Study, condition: Condition) -> Items:
    return Items.of(study.songs, PIECE_COUNT * condition.copy_count)


def _trial(
    study: Study,
    pieces: Callable[[], dict[Condition, Pieces]],
    trained_on: Condition,
    step_count: int,
    batch_size: int,
    in_int8: bool,
    protocol: Protocol,
    seed: int,
) -> Arrays:
    items = _items(study, trained_on)
    training, test = split(items, protocol, [_TEST_SHARE], seed)
    heard = pieces()[trained_on][training]
    model = train(
        heard, items.genres[training], step_count=step_count, batch_size=batch_size, seed=seed
    )
    found = {}
    for tested_on in _TESTS[trained_on]:
        tested = _same_music(test, trained_on, tested_on)
        found[f"tested {tested_on.name}"] = tested
        found[tested_on.name] = model.predict(pieces()[tested_on][tested])
    if in_int8:
        found[_INT8] = model.predict_in_int8(pieces()[trained_on][test], heard=heard)
    return found


def _same_music(indices: Indices, source: Condition, target: Condition) -> Indices:
    if source.copy_count == target.copy_count:
        return indices
    firsts = np.unique(indices // source.copy_count) * target.copy_count
    return (firsts[:, None] + np.arange(target.copy_count)).ravel()
