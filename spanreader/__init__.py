"""The classic SQuAD readers in Keras. Names are imported on first use, TensorFlow with them."""

from typing import TYPE_CHECKING

from spanreader.lazy import getattr_for

if TYPE_CHECKING:
    from spanreader.documents.collection import Collection
    from spanreader.documents.ranking import answer_from_hits
    from spanreader.errors import UserError
    from spanreader.experiments.compare import compare_systems
    from spanreader.experiments.presenting import study_results
    from spanreader.experiments.study import run_study
    from spanreader.inference.attention import plot_attention
    from spanreader.inference.encoder import Encoder
    from spanreader.inference.evaluation import detail_rows, evaluate_predictions, evaluate_reader
    from spanreader.inference.reader import Reader
    from spanreader.inference.search import Answer
    from spanreader.models.config import Config
    from spanreader.models.presets import preset
    from spanreader.models.span_model import build_model
    from spanreader.training.curves import plot_curves
    from spanreader.training.fine_tuning import fine_tuning_config
    from spanreader.training.loop import train_reader
    from spanreader.training.run_folder import load_history

__version__ = "0.2.0"
__all__ = [
    "Answer",
    "Collection",
    "Config",
    "Encoder",
    "Reader",
    "UserError",
    "answer_from_hits",
    "build_model",
    "compare_systems",
    "detail_rows",
    "evaluate_predictions",
    "evaluate_reader",
    "fine_tuning_config",
    "load_history",
    "plot_attention",
    "plot_curves",
    "preset",
    "run_study",
    "study_results",
    "train_reader",
]

_HOMES = {
    "Answer": "inference.search",
    "Collection": "documents.collection",
    "Config": "models.config",
    "Encoder": "inference.encoder",
    "Reader": "inference.reader",
    "UserError": "errors",
    "answer_from_hits": "documents.ranking",
    "build_model": "models.span_model",
    "compare_systems": "experiments.compare",
    "detail_rows": "inference.evaluation",
    "evaluate_predictions": "inference.evaluation",
    "evaluate_reader": "inference.evaluation",
    "fine_tuning_config": "training.fine_tuning",
    "load_history": "training.run_folder",
    "plot_attention": "inference.attention",
    "plot_curves": "training.curves",
    "preset": "models.presets",
    "run_study": "experiments.study",
    "study_results": "experiments.presenting",
    "train_reader": "training.loop",
}
__getattr__ = getattr_for(__name__, _HOMES)
