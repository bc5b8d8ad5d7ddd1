"""One complete configuration for each published model. `docs/models/` gives the reasons."""

import textwrap
from dataclasses import dataclass
from typing import Any

from spanreader.errors import UserError, option
from spanreader.models.config import Config, with_given
from spanreader.models.settings import as_flag


@dataclass(frozen=True)
class Preset:
    summary: str
    epochs: int  # This is the budget when none is given.
    settings: dict[str, Any]


# King, Mandlekar and Ranalli. Their training settings are `Config`'s defaults.
_STACKED_ENCODER = dict(encoder_directions="sum", question_feeds_passage=True)
_STACKED_DECODER = dict(decoder="horizontal", decoder_directions="sum")
_SOS = dict(**_STACKED_ENCODER, attention="dot", mixing="linear", **_STACKED_DECODER)
_COATTENTION_ENCODER = dict(
    share_encoder=True,
    sentinels=True,
    question_projection=True,
    attention="coattention",
    modeling_layers=1,
)
_MATCHING = dict(
    relevancy_filter=True,
    share_encoder=True,
    encoder_directions="concat",
    modeling_layers=1,
    dense_layers=1,
)

_SHARIFZADEH = dict(
    hidden_size=200,
    cell="gru",
    dropout=0.15,
    embedding_dropout=0.15,
    attention_dropout=0.15,
    share_encoder=True,
    encoder_directions="concat",
    max_passage_tokens=600,
    max_question_tokens=30,
    batch_size=100,
    schedule="constant",
)
_TWO_BILSTMS = dict(modeling_layers=2, modeling_cell="lstm")

_PAPER = dict(share_encoder=True, long_passages="windows", schedule="constant")

PRESETS = {
    "no_attention": Preset(
        "King et al., 1: two LSTMs and a feed-forward net",
        4,
        dict(attention="none", dense_layers=1),
    ),
    "baseline": Preset(
        "King et al., 4.1: an LSTM, dot attention, and an LSTM for the end",
        4,
        dict(share_encoder=True, mixing="linear", decoder="baseline"),
    ),
    "sos": Preset("King et al., 4.2: Stacks-on-Stacks", 4, _SOS),
    "sos_coattention": Preset(
        "King et al., 5.4: Stacks-on-Stacks with coattention",
        4,
        {**_SOS, "attention": "coattention"},
    ),
    "match_lstm_stacked": Preset(
        "King et al., 3.1: the Match-LSTM encoder and a vertical stack",
        4,
        dict(
            embedding_batch_norm=True,
            attention="match_lstm",
            initial_likeness=True,
            decoder="vertical",
        ),
    ),
    "dcn_stacked": Preset(
        "King et al., 3.2: the coattention encoder and a vertical stack",
        4,
        dict(_COATTENTION_ENCODER, decoder="vertical"),
    ),
    "dcn_mlp": Preset(
        "King et al., 3.2: the coattention encoder and a dynamic decoder with MLPs",
        4,
        dict(_COATTENTION_ENCODER, decoder="dynamic_mlp"),
    ),
    "dcn_sos": Preset(
        "King et al., Table 1: the coattention encoder and a horizontal stack",
        4,
        dict(_COATTENTION_ENCODER, **_STACKED_DECODER),
    ),
    "mpcm_cosine": Preset(
        "King et al., 3.3: MPCM with plain cosines", 4, dict(_MATCHING, attention="cosine")
    ),
    "bigru": Preset(
        "Sharifzadeh: a BiGRU, dot attention and a dense layer",
        18,
        dict(_SHARIFZADEH, mixing="relu"),
    ),
    "bigru_bilstm": Preset(
        "Sharifzadeh: a BiGRU, dot attention and two BiLSTMs",
        12,
        dict(_SHARIFZADEH, **_TWO_BILSTMS),
    ),
    "bigru_bidaf": Preset(
        "Sharifzadeh: a small BiGRU, BiDAF's attention and two BiLSTMs",
        12,
        dict(
            _SHARIFZADEH,
            **_TWO_BILSTMS,
            attention="bidaf",
            hidden_size=50,
            glove_size=50,
            batch_size=50,
            learning_rate=2e-3,
        ),
    ),
    "match_lstm": Preset(
        "Wang and Jiang: Match-LSTM with the boundary answer pointer",
        10,
        dict(
            _PAPER,
            hidden_size=150,
            glove_size=300,
            embedding_dropout=0.4,
            dropout=0.0,
            zero_word=True,
            attention="match_lstm",
            attention_dropout=0.2,
            match_directions="concat",
            initial_likeness=True,
            decoder="pointer",
            optimizer="adamax",
            learning_rate=2e-3,
            batch_size=30,
        ),
    ),
    "dcn": Preset(
        "Xiong, Zhong and Socher: the dynamic coattention network",
        10,
        dict(
            _PAPER | _COATTENTION_ENCODER,
            hidden_size=200,
            glove_size=300,
            embedding_dropout=0.2,
            dropout=0.2,
            attention_dropout=0.1,
            decoder="dynamic_maxout",
            end_sees_start=True,
            max_passage_tokens=600,
        ),
    ),
    "mpcm": Preset(
        "Wang, Mi, Hamza and Florian: multi-perspective context matching",
        10,
        dict(
            _PAPER | _MATCHING,
            characters="lstm",
            character_size=20,
            embedding_dropout=0.2,
            dropout=0.2,
            attention="multi_perspective",
        ),
    ),
    "bidaf": Preset(
        "Seo, Kembhavi, Farhadi and Hajishirzi: bidirectional attention flow",
        12,
        dict(
            _PAPER,
            characters="cnn",
            highway_layers=2,
            embedding_dropout=0.2,
            dropout=0.2,
            encoder_directions="concat",
            attention="bidaf",
            modeling_layers=2,
            decoder="bidaf",
            decoder_directions="concat",
            optimizer="adadelta",
            learning_rate=0.5,
            weight_average=0.999,
            batch_size=60,
        ),
    ),
    "fast_reader": Preset(
        "Ours: the most F1 for each minute of CPU",
        10,
        dict(
            hidden_size=64,
            dropout=0.15,
            word_features=True,
            aligned_vectors=True,
            embedding_dropout=0.15,
            encoder_directions="concat",
            attention="fused",
            attention_size=128,
            mixing="relu",
            modeling_layers=1,
            self_attention=True,
            decoder="conditioned",
            max_passage_tokens=300,
            long_passages="windows",
            crop_until=0.2,
            batch_size=48,
            optimizer="muon",
            learning_rate=4e-3,
            weight_decay=0.08,
            beta2=0.98,
            warmup_steps=100,
            anneal_from=0.3,
        ),
    ),
}


def preset(name: str, /, **changes: Any) -> Config:
    """A published model's configuration, with any settings changed: `preset("dcn", cell="gru")`."""
    if name not in PRESETS:
        raise UserError(
            f"There is no preset {name!r}. Set {option('model')} to one of {', '.join(PRESETS)}."
        )
    config = Config(preset=name).replace(**PRESETS[name].settings | changes)
    return with_given(config, ["preset", *changes])


def describe_presets() -> str:
    """Each preset, with the flags in which it differs from the defaults."""
    defaults = Config().to_dict()
    blocks = []
    for name, each in PRESETS.items():
        flags = [
            as_flag(setting, value)
            for setting, value in preset(name).to_dict().items()
            if value != defaults[setting] and setting != "preset"
        ]
        text = textwrap.fill(
            " ".join([*flags, f"--epochs={each.epochs}"]), 96, break_on_hyphens=False
        )
        blocks.append(f"{name}: {each.summary}\n{textwrap.indent(text, '    ')}")
    return "\n".join(blocks)
