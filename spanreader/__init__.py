"""The classic SQuAD readers in Keras. Names are imported on first use, TensorFlow with them."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spanreader.errors import UserError
    from spanreader.inference.evaluation import evaluate_predictions, evaluate_reader
    from spanreader.inference.reader import Reader
    from spanreader.inference.search import Answer
    from spanreader.models.config import Config
    from spanreader.models.presets import preset
    from spanreader.models.span_model import build_model
    from spanreader.training.curves import plot_curves
    from spanreader.training.fine_tuning import fine_tuning_config
    from spanreader.training.loop import train_reader
    from spanreader.training.run_folder import load_history

__all__ = [
    "Answer",
    "Config",
    "Reader",
    "UserError",
    "build_model",
    "evaluate_predictions",
    "evaluate_reader",
    "fine_tuning_config",
    "load_history",
    "plot_curves",
    "preset",
    "train_reader",
]

_HOMES = {
    "Answer": "inference.search",
    "Config": "models.config",
    "Reader": "inference.reader",
    "UserError": "errors",
    "build_model": "models.span_model",
    "evaluate_predictions": "inference.evaluation",
    "evaluate_reader": "inference.evaluation",
    "fine_tuning_config": "training.fine_tuning",
    "load_history": "training.run_folder",
    "plot_curves": "training.curves",
    "preset": "models.presets",
    "train_reader": "training.loop",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'spanreader' has no attribute {name!r}")
    return getattr(importlib.import_module(f"spanreader.{_HOMES[name]}"), name)
