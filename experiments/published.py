"""The published F1 and EM on SQuAD 1.1 dev, in percent."""

KING = {
    "no_attention": None,  # at most 30 F1 on validation
    "baseline": (42.9, 29.3),
    "sos": (53.1, 39.4),
    "sos_coattention": (50.1, 35.7),
    "match_lstm_stacked": (50.2, 38.2),
    "dcn_stacked": None,
    "dcn_mlp": (42.3, 25.9),
    "dcn_sos": (49.1, 35.3),
    "mpcm_cosine": (42.6, 28.2),
}
SHARIFZADEH = {"bigru": (39.0, 28.0), "bigru_bilstm": (66.0, 51.0), "bigru_bidaf": (62.0, 47.0)}
REPORTS: dict[str, tuple[float, float] | None] = {**KING, **SHARIFZADEH}  # by separate argmax

PAPERS = {
    "match_lstm": (72.7, 63.0),
    "dcn": (75.6, 65.4),
    "mpcm": (75.8, 66.1),
    "bidaf": (77.3, 67.7),
}

PUBLISHED = REPORTS | PAPERS


def row_of(experiment: str) -> str:
    """NAME_long and NAME_tuned are further tries at the published row of NAME."""
    return experiment.removesuffix("_long").removesuffix("_tuned")
