"""Writes the trained encoder as int8 ONNX."""

import logging
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import (
    CalibrationDataReader,
    QuantType,
    quant_pre_process,
    quantize_dynamic,
    quantize_static,
)

from tonearm_server.audio.spectrogram import Frames
from tonearm_server.training.network import Encoder


class _Calibration(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, batches: Sequence[Frames]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> dict[str, Frames] | None:
        batch = next(self._batches, None)
        return None if batch is None else {"patches": batch}


def export_encoder(encoder: Encoder, typical_batches: Sequence[Frames], file: Path) -> None:
    """Convolutions are fast only with fixed scales; attention keeps its accuracy with dynamic ones.

    Weights keep to 7 bits, or their products overflow on x86 processors without VNNI.
    """
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns that torchvision is absent
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        graph = Path(folder, "graph.onnx")
        torch.onnx.export(
            encoder.eval().to(memory_format=torch.contiguous_format),  # type: ignore[call-overload]
            (torch.from_numpy(typical_batches[0]),),
            graph,
            input_names=["patches"],
            output_names=["embeddings"],
            dynamic_shapes=({0: "patch_count"},),
            external_data=False,
            verbose=False,
        )
        quant_pre_process(graph, graph, skip_symbolic_shape=True)
        precision = {"per_channel": True, "reduce_range": True, "weight_type": QuantType.QInt8}
        quantize_dynamic(graph, graph, op_types_to_quantize=["MatMul"], **precision)
        quantize_static(
            graph,
            graph,
            _Calibration(typical_batches),
            op_types_to_quantize=["Conv", "Relu"],
            nodes_to_exclude=_feed_forward_activations(graph),
            activation_type=QuantType.QUInt8,
            **precision,
        )
        model = onnx.load(graph)
    for node in model.graph.node:  # each has a stack trace, with the training machine's paths
        node.ClearField("metadata_props")
    onnx.save(model, file)


def _feed_forward_activations(graph: Path) -> list[str]:
    nodes = onnx.load(graph).graph.node
    convolved = {node.output[0] for node in nodes if node.op_type == "Conv"}
    return [
        node.name for node in nodes if node.op_type == "Relu" and node.input[0] not in convolved
    ]
