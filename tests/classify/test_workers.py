import asyncio
import os
import shutil

import psutil
import pytest

from tests.audio.encoding import encode_as
from tonearm_server.audio.synthetic import STYLES, compose
from tonearm_server.classify.workers import Workers
from tonearm_server.faults import Fault, SetupError
from tonearm_server.models.manifest import SHIPPED


def with_workers(scenario, models=SHIPPED, analysis_seconds=60, count=1):
    async def run():
        workers = Workers(models, count, analysis_seconds)
        try:
            await workers.start_all()
            return await scenario(workers)
        finally:
            await workers.close()

    return asyncio.run(run())


def the_worker():
    (process,) = (
        p for p in psutil.Process().children() if "tonearm_server.classify.worker" in p.cmdline()
    )
    return process


def test_a_worker_that_dies_costs_no_file(pieces):
    async def scenario(workers):
        the_worker().suspend()
        analysis = asyncio.create_task(workers.analyse(pieces / "beat-1.wav", "knn"))
        await asyncio.sleep(0.05)
        the_worker().kill()
        return await analysis

    assert with_workers(scenario).classification.model == "knn"


def test_a_file_that_hangs_the_decoder_fails_alone(tmp_path, pieces):
    os.mkfifo(endless := tmp_path / "endless")  # opening it never returns

    async def scenario(workers):
        hanging = asyncio.create_task(workers.analyse(endless, "svm"))
        await asyncio.sleep(0)
        good = await workers.analyse(pieces / "beat-1.wav", "svm")
        with pytest.raises(Fault, match="hung") as raised:
            await hanging
        return raised.value.reason, good.classification.model

    assert with_workers(scenario, analysis_seconds=1) == ("DECODER_FAILED", "svm")


def test_a_caller_never_gets_the_answer_of_one_who_left(pieces):
    async def scenario(workers):
        the_worker().suspend()
        left = asyncio.create_task(workers.analyse(pieces / "beat-1.wav", "svm"))
        await asyncio.sleep(0.05)
        left.cancel()
        the_worker().resume()
        return await workers.analyse(pieces / "keys-1.wav", "knn")

    assert with_workers(scenario).classification.model == "knn"


def test_an_idle_pool_and_a_busy_one_give_the_same_analysis(tmp_path):
    (file := tmp_path / "a.mp3").write_bytes(
        encode_as(compose(STYLES["beat"], seed=1, seconds=10), "mp3")
    )

    async def scenario(workers):
        alone = await workers.analyse(file, "transformer")
        return alone, await asyncio.gather(
            *(workers.analyse(file, "transformer") for _ in range(4))
        )

    alone, crowded = with_workers(scenario, count=2)
    assert crowded == [alone] * 4


def test_a_damaged_model_stops_the_start_with_its_cause(tmp_path):
    models = shutil.copytree(SHIPPED, tmp_path / "models")
    (models / "svm/arrays.npz").write_bytes(b"not arrays")
    with pytest.raises(SetupError, match="svm is damaged"):
        with_workers(None, models)
