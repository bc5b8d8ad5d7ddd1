"""The classic SQuAD readers in Keras.

`__init__.pyi` lists the public names. Each is imported on first use, so that a program which only
answers questions never imports Keras.
"""

import os
import sys
from pathlib import Path

import lazy_loader

__version__ = "0.3.0"

# People give us private documents, so no library may report on its use unless they ask for that.
if sys.modules.get("onnxruntime") and "ORT_DISABLE_TELEMETRY" not in os.environ:
    sys.modules["onnxruntime"].disable_telemetry_events()  # it reads the variable only at import
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

# In a checkout the subpackages lie beside this folder. An install moves them inside it.
if not Path(__file__).with_name("layers").is_dir():
    __path__.append(str(Path(__file__).parents[1]))

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
