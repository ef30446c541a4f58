"""From one file to its answer through the SDK, in turns with each peer."""

from functools import partial

from tests.benchmarks.material import CHECK_FORMS, FORMS, LONG_SECONDS, MP3, SHORT_SECONDS
from tests.benchmarks.peers.process import peer
from tests.benchmarks.servers import all_in_one
from tests.benchmarks.timing import (
    Target,
    heading,
    interleaved,
    milliseconds,
    seconds_for,
    show_figures,
)
from tonearm_server.classify.process import ONE_THREAD

_SECONDS_A_FILE = 2.5


def decode(folder):
    heading("Our time over that of a plain decode of the whole file")
    targets = {SHORT_SECONDS: Target(at_most=1.3), LONG_SECONDS: Target(at_most=0.25)}
    with peer("plain_decode", **ONE_THREAD) as theirs:
        compare = partial(_compare, folder, theirs, targets, ratio=lambda ours, other: ours / other)
        compare()
        heading("The same with one worker, which like the plain decode has one core")
        compare(forms=[MP3], workers=1)


def musicnn(folder):
    heading("Times faster than musicnn, which stays loaded, has both cores and hears whole tracks")
    with peer("musicnn_tags", "musicnn") as theirs:
        _compare(folder, theirs, _at_least(6, 40))


def librosa(folder):
    heading("Times faster than paper B's 57 librosa features of the whole track")
    with peer("librosa_features", "librosa", **ONE_THREAD) as theirs:
        _compare(folder, theirs, _at_least(20, 100))


def pymusly(folder):
    heading("Times faster than pymusly, which hears 30 s too, and the whole track when we do")
    with peer("musly_analysis", "pymusly") as theirs:
        _compare(folder, theirs, _at_least(4, 4), has_excerpts=True)


def handover(folder):
    heading("gRPC and the worker hand-over, on top of the same call in process")
    with all_in_one(folder) as (_, client), peer("in_process", **ONE_THREAD) as direct:
        for seconds, target in ((SHORT_SECONDS, Target(at_most=3)), (LONG_SECONDS, None)):
            path = MP3.file(folder, seconds)
            measures = partial(seconds_for, client.classify, path), partial(direct, path=path)
            interleaved(*measures)  # to warm up
            ours, alone = interleaved(*measures, seconds=2 * _SECONDS_A_FILE)
            name = f"{MP3.label(seconds)}: {milliseconds(ours)} against {milliseconds(alone)}"
            show_figures(name, (ours - alone) * 1000, "ms", target)


def _at_least(short, long):
    return {SHORT_SECONDS: Target(at_least=short), LONG_SECONDS: Target(at_least=long)}


def _compare(
    folder,
    theirs,
    targets,
    *,
    ratio=lambda ours, other: other / ours,
    has_excerpts=False,
    forms=(*FORMS, *CHECK_FORMS),
    workers=2,
):
    def row(name, ours, other, target=None):
        name = f"{name}: {milliseconds(ours)} against {milliseconds(other)}"
        show_figures(name, ratio(ours, other), target=target)

    with all_in_one(folder, workers) as (_, client):
        for form in forms:
            theirs(path=form.file(folder, SHORT_SECONDS))  # to warm up
            for seconds, target in targets.items():
                path = form.file(folder, seconds)
                client.classify(path)
                ours = partial(seconds_for, client.classify, path)
                measures = [ours, partial(theirs, path=path)]
                if shows_whole := seconds == LONG_SECONDS and form in FORMS:
                    measures.append(partial(ours, whole_track=True))
                    if has_excerpts:
                        measures.append(partial(theirs, path=path, whole_track=True))
                times = interleaved(*measures, seconds=_SECONDS_A_FILE)
                row(form.label(seconds), *times[:2], target if form.suffix == "mp3" else None)
                if shows_whole:
                    row(f"{form.label(seconds)}, whole", times[2], times[3 if has_excerpts else 1])
