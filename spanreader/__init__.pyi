from .documents.collection import Collection as Collection
from .documents.search.ranking import answer_from_hits as answer_from_hits
from .errors import UserError as UserError
from .evaluation.scoring import detail_rows as detail_rows
from .evaluation.scoring import evaluate_predictions as evaluate_predictions
from .evaluation.scoring import evaluate_reader as evaluate_reader
from .experiments.comparing import compare_systems as compare_systems
from .experiments.presenting import study_results as study_results
from .experiments.study.figures import plot_curves as plot_curves
from .experiments.study.running import run_study as run_study
from .inference.attention import plot_attention as plot_attention
from .inference.reader import Reader as Reader
from .inference.search import Answer as Answer
from .inference.text_encoder import Encoder as Encoder
from .models.config import Config as Config
from .models.parts import Parts as Parts
from .models.presets import preset as preset
from .models.span_model import build_model as build_model
from .training.fine_tuning import fine_tuning_config as fine_tuning_config
from .training.run_folder import load_history as load_history
from .training.trainer import train_reader as train_reader

__version__: str
