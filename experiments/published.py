"""The published F1 and EM on SQuAD 1.1 dev, in percent."""

DEV_QUESTIONS = 10_570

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
    "dcn_pool_4": (75.2, 65.2),
    "mpcm": (75.8, 66.1),
    "bidaf": (77.3, 67.7),
}
ENSEMBLES = {"match_lstm": (76.8, 67.6), "dcn": (79.4, 70.3), "bidaf": (80.7, 72.6)}

PUBLISHED = REPORTS | PAPERS
SHIPPED = "shipped"  # the row of the reader in the package, which has no published score

# These are the rows of the README's table.
TITLES = {
    "match_lstm": "Match-LSTM (Wang and Jiang)",
    "dcn": "DCN (Xiong et al.)",
    "mpcm": "MPCM (Wang et al.)",
    "bidaf": "BiDAF (Seo et al.)",
    "sos": "Stacks-on-Stacks (King et al.)",
    "baseline": "Baseline (King et al.)",
    "bigru": "BiGRU (Sharifzadeh)",
    "bigru_bilstm": "BiGRU and BiLSTM (Sharifzadeh)",
    "bigru_bidaf": "BiGRU and BiDAF (Sharifzadeh)",
    SHIPPED: "The shipped reader (ours)",
}


def scoring_of(row: str | None) -> str:
    """How the row's source scored it. Sharifzadeh does not say; his starter code does it so."""
    if row in SHARIFZADEH:
        return "Separate argmax, first reference"
    return "Separate argmax" if row in KING else "Span search"
