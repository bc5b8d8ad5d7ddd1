"""A saved reader's manifest and arrays, packed into its ONNX graph as one complete file."""

import json
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from spanreader import storage

_KEY = "spanreader"
_FILE_CHECKSUM = "spanreader file crc32"  # ends the file, and covers every byte before it
_FORMAT_2_CHECKSUM = "spanreader crc32"  # covers only the manifest and the raw tensors
_STORED = "stored/"  # starts the name of whatever packing adds to the graph


def write_onnx(
    path: storage.PathLike,
    manifest: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
    graph: bytes,
) -> None:
    """The graph's input "vectors" becomes a constant, so that any ONNX runtime can use the file."""
    model = onnx.load_model_from_string(graph)
    model.graph.input.remove(next(x for x in model.graph.input if x.name == "vectors"))
    for name, array in arrays.items():
        model.graph.initializer.append(numpy_helper.from_array(array, _STORED + name))
    table, scales = f"{_STORED}vectors", f"{_STORED}vector_scales"
    if "vector_scales" in arrays:
        unpacking = [
            helper.make_node("Cast", [table], [f"{table}16"], to=onnx.TensorProto.FLOAT16),
            helper.make_node("Mul", [f"{table}16", scales], ["vectors"]),
        ]
    else:
        unpacking = [helper.make_node("Identity", [table], ["vectors"])]
    for node in reversed(unpacking):
        model.graph.node.insert(0, node)
    text = json.dumps(manifest)
    # Without the old checksum, an old release would call this file damaged, and not too new.
    helper.set_model_props(model, {_KEY: text, _FORMAT_2_CHECKSUM: _format_2_checksum(model, text)})
    content = model.SerializeToString()
    with storage.replacing(path) as partial:
        partial.write_bytes(content + _ending(zlib.crc32(content)))


def read_onnx(path: storage.PathLike) -> tuple[dict[str, Any], dict[str, np.ndarray], bytes]:
    """What `write_onnx` was given. Another ONNX file has an empty manifest."""
    try:
        content = Path(path).read_bytes()
        model = onnx.load_model_from_string(content)
        properties = {x.key: x.value for x in model.metadata_props}
        if not properties.keys() & {_KEY, _FILE_CHECKSUM} and model.opset_import:
            return {}, {}, b""
        manifest = dict(json.loads(text := properties[_KEY]))
        if _FILE_CHECKSUM in properties or manifest["version"] > 2:
            covered = memoryview(content)[: -len(_ending(0))]
            is_whole = content.endswith(_ending(zlib.crc32(covered)))
        else:
            is_whole = properties[_FORMAT_2_CHECKSUM] == _format_2_checksum(model, text)
        if not is_whole:
            raise ValueError("its checksum is wrong")
        if any(tensor.external_data for tensor in _tensors(model)):
            raise ValueError("it refers to other files")
        graph, arrays = model.graph, {}
        while graph.initializer[-1].name.startswith(_STORED):
            tensor = graph.initializer.pop()
            arrays[tensor.name.removeprefix(_STORED)] = numpy_helper.to_array(tensor)
        while any(name.startswith(_STORED) for name in graph.node[0].input):
            del graph.node[0]
        shape = [None, arrays["vectors"].shape[1]]
        graph.input.append(
            helper.make_tensor_value_info("vectors", onnx.TensorProto.FLOAT16, shape)
        )
        del model.metadata_props[:]
        return manifest, arrays, model.SerializeToString()
    except OSError:
        raise
    except Exception as error:  # protobuf has no common class of errors
        raise storage.DamagedFileError(f"{path} is damaged ({error}). Restore it.") from error


def _ending(checksum: int) -> bytes:
    """Protocol buffers that follow each other are read as one, so this adds a metadata entry."""
    entry = onnx.StringStringEntryProto(key=_FILE_CHECKSUM, value=f"{checksum:08x}")
    return bytes(onnx.ModelProto(metadata_props=[entry]).SerializeToString())


def _format_2_checksum(model: onnx.ModelProto, manifest: str) -> str:
    checksum = zlib.crc32(manifest.encode())
    for tensor in _tensors(model):
        checksum = zlib.crc32(tensor.raw_data, checksum)
    return str(checksum)


def _tensors(message: Any) -> Iterator[onnx.TensorProto]:
    """Every tensor, however deep it lies."""
    if isinstance(message, onnx.TensorProto):
        yield message
    elif not isinstance(message, onnx.ValueInfoProto):
        for field, value in message.ListFields():
            if field.message_type:
                for child in [value] if hasattr(value, "ListFields") else value:
                    yield from _tensors(child)
