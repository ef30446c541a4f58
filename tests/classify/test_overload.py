import asyncio

import pytest

from tonearm import TonearmError
from tonearm.connection import Endpoint
from tonearm.transport import AsyncTransport, Rpc
from tonearm.v1.classify_pb2 import ClassifyRequest
from tonearm.v1.track_pb2 import Classification
from tonearm_server.classify.workers import MAX_FILES_A_WORKER


def test_a_full_queue_refuses_at_once_and_answers_all_that_it_took(server, client, pieces):
    audio = (pieces / "beat-1.wav").read_bytes()
    (worker,) = server.workers()

    async def scenario():
        transport = AsyncTransport(Endpoint(server.address))  # which never retries
        rpc = Rpc("Classify", "Classify", Classification)
        taken = []
        worker.suspend()
        try:
            while True:
                call = asyncio.create_task(transport.call(rpc, [ClassifyRequest(data=audio)], 60))
                if (await asyncio.wait([call], timeout=0.05))[0]:
                    break
                taken.append(call)
        finally:
            worker.resume()
        results = await asyncio.gather(*taken, return_exceptions=True)
        await transport.close()
        return call, results

    refused, results = asyncio.run(scenario())
    with pytest.raises(TonearmError) as raised:
        refused.result()
    assert raised.value.reason == "BUSY"
    # A call that was slow to arrive, or to be refused, has been counted as taken.
    answers = [one for one in results if getattr(one, "reason", "") != "BUSY"]
    assert all(isinstance(one, Classification) for one in answers)
    assert MAX_FILES_A_WORKER <= len(answers) < 2 * MAX_FILES_A_WORKER
    assert client.classify(audio).genres
