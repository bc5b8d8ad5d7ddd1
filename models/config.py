"""Everything that decides what a run learns. Each setting is also a flag of `train.py`."""

import copy
import dataclasses
import difflib
import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from spanreader.errors import UserError, option
from spanreader.models.settings import Role, check_settings, setting
from spanreader.models.stages import ATTENTIONS, DECODERS
from spanreader.preprocessing.augment.cropping import CROP_TOKENS
from spanreader.preprocessing.pairs import USUAL_ANSWER_TOKENS
from spanreader.preprocessing.text.tokens import TOKENIZERS

_CELLS = ("lstm", "gru")
_RECURRENT_ENCODER = "--encoder=recurrent"
_RECURRENT_DECODERS = "--decoder=baseline|vertical|horizontal|bidaf"
_MODELING = "--modeling_layers or --self_attention"
TRAINING, RESUMABLE = Role.TRAINING, Role.RESUMABLE

_size = functools.partial(setting, below=10_000)
_depth = functools.partial(setting, least=0, below=100)
_share = functools.partial(setting, least=0, below=1)


def _directions(group: str, what: str, when: str = "") -> Any:
    help = f"Forward only, or both directions, concatenated or summed, in {what}."
    return setting("one", group, help, choices=("one", "concat", "sum"), when=when)


@dataclass(frozen=True, kw_only=True)
class Config:
    """Make one with `preset(name, **changes)`.

    A default here is also what a stored file means by leaving a setting out, so none may change.
    """

    preset: str = "sos"

    # fmt: off
    hidden_size: int = _size(100, "Every stage", "Units, in each direction.")
    cell: str = setting("lstm", "Every stage", "The recurrent cell.", choices=_CELLS)
    dropout: float = _share(0.1, "Every stage", "Dropout on every recurrent layer's outputs.", role=TRAINING)

    tokenizer: str = setting("words-1", "Embedding", "The token pattern.", choices=tuple(TOKENIZERS), role=TRAINING)
    glove_size: int = _size(100, "Embedding", "Which width to take from a zip of vectors.", role=TRAINING)
    frequent_words: int = setting(100_000, "Embedding", "Leading vectors kept beside the training words.", least=0, role=TRAINING)
    train_embeddings: bool = setting(False, "Embedding", "Train the word vectors.", role=TRAINING)
    characters: str = setting("none", "Embedding", "Encode spellings too.", choices=("none", "cnn", "lstm"))
    character_size: int = _size(8, "Embedding", "Width of a character's vector.", when="--characters=cnn|lstm")
    spelling_size: int = _size(100, "Embedding", "Filters or units of the character encoder.", when="--characters=cnn|lstm")
    highway_layers: int = _depth(0, "Embedding", "Highway layers over each word.")
    embedding_batch_norm: bool = setting(False, "Embedding", "Batch norm over the real words.")
    relevancy_filter: bool = setting(False, "Embedding", "Scale passage words by their best cosine with the question.")
    word_features: bool = setting(False, "Embedding", "Add each word's matches with the other text, its shape and its rarity.")
    aligned_vectors: bool = setting(False, "Embedding", "Add the other text's vectors, weighted by their likeness to each word.")
    embedding_dropout: float = _share(0.0, "Embedding", "Dropout on the embedded words.", role=TRAINING)

    encoder: str = setting("recurrent", "Encoder", "What reads each text in its context.", choices=("recurrent", "custom"))
    encoder_size: int | None = _size(None, "Encoder", "Overrides --hidden_size.", when=_RECURRENT_ENCODER)
    encoder_directions: str = _directions("Encoder", "the encoder", when=f"{_RECURRENT_ENCODER} or --attention=none|cosine|multi_perspective")
    share_encoder: bool = setting(False, "Encoder", "One set of weights for question and passage.", when=_RECURRENT_ENCODER)
    equal_initial_weights: bool = setting(True, "Encoder", "Separate encoders start from equal weights.", when="--noshare_encoder")
    question_feeds_passage: bool = setting(False, "Encoder", "Read the passage from the question's last state.", when=_RECURRENT_ENCODER)
    sentinels: bool = setting(False, "Encoder", "A learned extra question word; with coattention, a passage word too.")
    zero_word: bool = setting(False, "Encoder", "A zero vector after the encoded question, so that the Match-LSTM can attend to nothing.", when="--attention=match_lstm")
    question_projection: bool = setting(False, "Encoder", "A tanh layer over the encoded question.")

    attention: str = setting("dot", "Attention", "How the passage meets the question.", choices=(*ATTENTIONS, "custom"))
    attention_size: int | None = _size(None, "Attention", "Overrides --hidden_size in the Match-LSTM and the mixing layer.", when="--attention=match_lstm or --mixing=linear|relu")
    match_directions: str = _directions("Attention", "the Match-LSTM", when="--attention=match_lstm")
    initial_likeness: bool = setting(False, "Attention", "The Match-LSTM's first weights attend to like words.", when="--attention=match_lstm")
    perspectives: int = _size(50, "Attention", "Perspectives of each multi-perspective matching.", when="--attention=multi_perspective")
    mixing: str = setting("none", "Attention", "A dense layer after the attention.", choices=("none", "linear", "relu"))
    attention_dropout: float = _share(0.0, "Attention", "Dropout on the attention's output.", role=TRAINING)

    modeling_layers: int = _depth(0, "Modelling", "Bidirectional layers between attention and decoder.")
    modeling_size: int | None = _size(None, "Modelling", "Overrides --hidden_size.", when=_MODELING)
    modeling_cell: str | None = setting(None, "Modelling", "Overrides --cell.", choices=_CELLS, when=_MODELING)
    modeling_directions: str = setting("concat", "Modelling", "As --encoder_directions.", choices=("one", "concat", "sum"), when=_MODELING)
    self_attention: bool = setting(False, "Modelling", "Then attend from the passage to itself, and read it once more.")

    decoder: str = setting("dense", "Decoder", "How start and end are scored.", choices=(*DECODERS, "custom"))
    decoder_size: int | None = _size(None, "Decoder", "Overrides --hidden_size.", when=f"{_RECURRENT_DECODERS}|pointer|dynamic_mlp|dynamic_maxout or --dense_layers")
    decoder_directions: str = _directions("Decoder", "the decoder", when=_RECURRENT_DECODERS)
    dense_layers: int = _depth(0, "Decoder", "ReLU layers in each head of the dense decoder.", when="--decoder=dense")
    start_feeds_end: bool = setting(True, "Decoder", "The horizontal decoder hands its state from start to end.", when="--decoder=horizontal")
    iterations: int = _depth(4, "Decoder", "Most iterations of a dynamic decoder.", least=1, when="--decoder=dynamic_mlp|dynamic_maxout")
    maxout_pool: int = _depth(16, "Decoder", "Pieces in each maxout.", least=1, when="--decoder=dynamic_maxout")
    end_sees_start: bool = setting(False, "Decoder", "In each iteration, the end is scored from the new start.", when="--decoder=dynamic_mlp|dynamic_maxout")
    authors_end_layer: bool = setting(False, "Decoder", "BiDAF's end layer as in its authors' code.")
    decoder_dropout: float = _share(0.0, "Decoder", "Dropout on the decoder's ReLU or maxout layers.", role=TRAINING, when="--dense_layers or --decoder=dynamic_maxout")

    max_answer_tokens: int | None = _size(None, "Spans", "The longest answer. Unset: 15, or what 95% of the training answers need.", role=TRAINING)
    loss: str = setting("cross_entropy", "Spans", "What training minimises.", choices=("cross_entropy", "custom"), role=TRAINING)
    span_softmax: str = setting("separate", "Spans", "One softmax each for start and end, or one over all valid spans.", choices=("separate", "joint"), role=TRAINING)
    spread_target: bool = setting(False, "Spans", "Spread the target over every occurrence of the answer.", role=TRAINING)
    max_passage_tokens: int = _size(400, "Spans", "The most tokens read at once: the cut, and the window.", least=8, role=TRAINING)
    max_question_tokens: int = _size(40, "Spans", "Longer questions are cut, in training only.", role=TRAINING)
    long_passages: str = setting("cut", "Spans", "In training, cut a long passage or take its answer's window.", choices=("cut", "windows"), role=TRAINING)
    crop_until: float = _share(0.0, "Spans", "The share of the budget in which only a crop round each answer is read.", role=TRAINING)
    crop_tokens: int = _size(CROP_TOKENS, "Spans", "The length of that crop.", least=20, role=TRAINING, when="--crop_until")
    drop_longest: float = _share(0.0, "Spans", "Leave this share of examples out of training: the longest.", role=TRAINING)

    negatives: float = _depth(0.0, "Real use", "Passages without the answer that join each question's softmax, on average.", role=TRAINING)
    no_answer: bool = setting(False, "Real use", "Learn that a passage may hold no answer, and give answers a confidence.", role=TRAINING)
    near_misses: float = _share(0.0, "Real use", "The share of questions that are also asked with one detail changed, as having no answer.", role=TRAINING, when="--no_answer")
    decoys: float = _share(0.0, "Real use", "The share of examples that get a sentence which echoes the question.", role=TRAINING)
    vary_text: float = _share(0.0, "Real use", "The share of examples whose case, punctuation or spelling is changed.", role=TRAINING)
    layouts: float = _share(0.0, "Real use", "The share of examples that are set out as a list, a table's row or a heading.", role=TRAINING)
    word_dropout: float = _share(0.0, "Real use", "The share of words that lose their vector.", role=TRAINING)
    gold_repeats: int = _depth(1, "Real use", "How often an epoch holds each gold example, beside model-labelled ones.", least=1, role=TRAINING)
    teacher_share: float = _share(0.5, "Real use", "A teacher's share of a labelled example's target.", role=TRAINING)

    seed: int = setting(0, "Optimizer", "Decides initial weights, batch order and dropout.", least=0, below=2**31, role=TRAINING)
    batch_size: int = setting(32, "Optimizer", "Examples in memory at once, over all devices.", role=RESUMABLE)
    accumulation_steps: int = _size(1, "Optimizer", "Batches that add up to one update.", role=RESUMABLE)
    optimizer: str = setting("adam", "Optimizer", "The update rule.", choices=("adam", "adamw", "adamax", "adadelta", "muon"), role=TRAINING)
    learning_rate: float = setting(1e-3, "Optimizer", "The highest rate.", least=1e-12, role=RESUMABLE)
    schedule: str = setting("linear", "Optimizer", "How the rate falls to zero over the budget.", choices=("constant", "linear", "cosine"), role=TRAINING)
    anneal_from: float = _share(0.6, "Optimizer", "The share of the budget after which the rate falls.", role=TRAINING, when="--schedule=linear|cosine")
    warmup_steps: int = setting(0, "Optimizer", "Steps over which the rate first rises.", least=0, role=TRAINING)
    beta2: float = _share(0.999, "Optimizer", "Decay of the second moment in every rule but AdaDelta.", role=TRAINING, when="--optimizer=adam|adamw|adamax|muon")
    weight_decay: float = setting(0.0, "Optimizer", "The decay of AdamW and Muon.", least=0, role=TRAINING)
    clip_norm: float = setting(5.0, "Optimizer", "The largest global gradient norm; 0 for no limit.", least=0, role=TRAINING)
    weight_average: float = _share(0.0, "Optimizer", "Decay of the average that is scored and saved; 0 for none.", role=TRAINING)
    mixed_precision: bool = setting(False, "Optimizer", "Train with 16-bit products on a CPU that has them, or in float16 on a GPU.", role=RESUMABLE)
    # fmt: on

    def __post_init__(self) -> None:
        check_settings(self)
        if reason := self._conflict():
            raise UserError(reason)

    def _conflict(self) -> str | None:
        if self.attention in ("none", "cosine", "multi_perspective"):
            needs = f"{option('attention', self.attention)} needs the question's final states"
            if self.encoder_directions == "sum":
                return (
                    f"{needs}, which a sum mixes up. Add {option('encoder_directions', 'concat')}."
                )
            if self.sentinels:
                return f"{needs}, and has no softmax for a sentinel to join. Add {option('sentinels', False)}."
        if self.attention == "fused" and self.sentinels:
            return f"{option('attention', 'fused')} needs each word's vector, which a sentinel lacks. Add {option('sentinels', False)}."
        if self.authors_end_layer and self.decoder != "bidaf":
            return f"{option('authors_end_layer')} is part of BiDAF's decoder. Add {option('decoder', 'bidaf')}."
        if self.weight_decay and self.optimizer not in ("adamw", "muon"):
            return f"{option('optimizer', self.optimizer)} has no {option('weight_decay')}. Add {option('optimizer', 'adamw')}."
        return None

    @property
    def examples_per_step(self) -> int:
        return self.batch_size * self.accumulation_steps

    @property
    def answer_limit(self) -> int:
        """`max_answer_tokens`, also before training data has set it."""
        return self.max_answer_tokens or USUAL_ANSWER_TOKENS

    @property
    def joint_length(self) -> int | None:
        """The longest span under a joint softmax. None if start and end have one each."""
        return self.answer_limit if self.span_softmax == "joint" else None

    @property
    def extra_inputs(self) -> list[str]:
        """What the model takes for each word, beside its id."""
        return ["characters"] * (self.characters != "none") + ["traits"] * self.word_features

    def replace(self, **changes: Any) -> "Config":
        known = self.to_dict()
        for name in changes.keys() - known.keys():
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else "`train.py --help` lists them."
            raise UserError(f"There is no setting {name!r}. {hint}")
        return with_given(dataclasses.replace(self, **changes), given(self) | changes.keys())

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def given(config: Config) -> frozenset[str]:
    """The settings that the user chose, as against those that a preset or a reader filled in."""
    return vars(config).get("_given", frozenset(config.to_dict()))


def with_given(config: Config, names: Iterable[str]) -> Config:
    """Not a field, since it says nothing of the model: equal settings make equal configurations."""
    marked = copy.copy(config)
    vars(marked)["_given"] = frozenset(names)
    return marked
