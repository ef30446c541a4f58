"""Operations that hear audio and store nothing."""

from collections.abc import (
    AsyncGenerator,
)

from tonearm import results
from tonearm.listening import Pcm, listen
from tonearm.operations.calls import Calls
from tonearm.results import (
    Classification,
    Model,
    Moment,
)
from tonearm.sources import Audio
from tonearm.tape import Live
from tonearm.transport import Rpc
from tonearm.v1 import classify_pb2, track_pb2


class Analysing(Calls):
    async def classify(
        self,
        audio: Audio,
        *,
        model: str | None = None,
        whole_track: bool = False,
        reduce_noise: bool = False,
        timeout: float | None = None,
    ) -> Classification:
        """Tell the genre of a path, bytes or binary file. Nothing is stored.

        A long track is judged from 30 seconds of excerpts, or with `whole_track` from 20 minutes.
        """
        first = classify_pb2.ClassifyRequest(
            model=model or "", whole_track=whole_track, reduce_noise=reduce_noise
        )
        rpc = Rpc("Classify", "Classify", track_pb2.Classification)
        return results.read_classification(await self._call_with_audio(rpc, first, audio, timeout))

    async def analyse(
        self, audio: Audio, *, model: str | None = None, timeout: float | None = None
    ) -> track_pb2.Analysis:
        """Return all that a catalogue would keep, the embedding too. Nothing is stored."""
        first = classify_pb2.ClassifyRequest(model=model or "")
        rpc = Rpc("Classify", "Analyse", track_pb2.Analysis)
        return await self._call_with_audio(rpc, first, audio, timeout)

    def listen(
        self, audio: Audio | Live, *, model: str | None = None, pcm: Pcm | None = None
    ) -> AsyncGenerator[Moment, None]:
        """Yield the genre and tags of every 3 seconds of a file or a live stream.

        A live stream is a pipe, a socket's file, or any iterable of bytes. Give `pcm` for raw
        samples. If the server restarts, the timeline goes on where it was.
        """
        return listen(self._callers["Classify"], audio, model or "", pcm)

    async def models(self, *, timeout: float | None = None) -> list[Model]:
        """List the models that `classify` can name."""
        rpc = Rpc("Classify", "ListModels", classify_pb2.ListModelsResponse)
        reply = await self._call(rpc, classify_pb2.ListModelsRequest, timeout)
        return [results.read_model(model) for model in reply.models]
