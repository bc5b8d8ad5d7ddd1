"""No damage to an exported reader goes unnoticed."""

import numpy as np
import onnx
import pytest

from spanreader import Reader, UserError
from spanreader.inference.saved import SavedReader
from tests.helpers import ROOT


@pytest.fixture
def exported(tmp_path):
    SavedReader.read(ROOT / "tests/released/format-2/int8.onnx").write(tmp_path / "reader.onnx")
    return tmp_path / "reader.onnx"


def test_a_flipped_bit_anywhere_is_refused(exported):
    content, random = exported.read_bytes(), np.random.default_rng(0)
    for place in [*range(8), *random.integers(len(content), size=100), *range(-80, 0)]:
        damaged = bytearray(content)
        damaged[place] ^= 1 << random.integers(8)
        exported.write_bytes(damaged)
        with pytest.raises(UserError, match="is damaged"):
            SavedReader.read(exported)


def test_a_changed_operation_is_refused_but_a_plain_copy_by_onnx_opens(exported):
    model, expected = onnx.load(exported), Reader.load(exported).answer("Who?", "Anna did.")
    onnx.save(model, exported)
    assert Reader.load(exported).answer("Who?", "Anna did.") == expected

    next(node for node in model.graph.node if node.op_type == "Add").op_type = "Sub"
    for _ in ("with the checksum", "without it"):
        onnx.save(model, exported)
        with pytest.raises(UserError, match="its checksum is wrong"):
            Reader.load(exported)
        model.metadata_props.pop()
