"""The `bidaf` preset in PyTorch, for comparison only."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from spanreader.experiments.benchmark.contenders import Tasks
from spanreader.experiments.benchmark.workload import Workload
from spanreader.models.config import Config
from spanreader.preprocessing.batches import answering_batches, target_spans
from spanreader.preprocessing.pairs import Pair
from spanreader.preprocessing.vectors.vocabulary import ALPHABET


class TorchBiDAF(nn.Module):
    """With `usual` on, sequences are packed and every token is embedded.

    With it off, PyTorch is at its fastest: distinct words are embedded once, and the LSTMs read the
    padding too, which lets oneDNN run them but is only right where there is no padding.
    """

    def __init__(self, config: Config, vectors: np.ndarray, usual: bool) -> None:
        super().__init__()
        self.usual = usual
        size, width = config.hidden_size, config.spelling_size + vectors.shape[1]
        self.vectors = nn.Embedding.from_pretrained(torch.tensor(vectors, dtype=torch.float32))
        self.characters = nn.Embedding(ALPHABET, config.character_size, padding_idx=0)
        self.filters = nn.Conv1d(config.character_size, config.spelling_size, 5)
        self.highways = nn.ModuleList(nn.Linear(width, 2 * width) for _ in range(2))
        self.encoder, self.lower, self.upper, self.reread = (
            nn.LSTM(inputs, size, batch_first=True, bidirectional=True)
            for inputs in (width, 8 * size, 2 * size, 2 * size)
        )
        self.similarity = nn.Parameter(0.1 * torch.randn(3, 2 * size))
        self.start, self.end = (nn.Linear(10 * size, 1, bias=False) for _ in range(2))
        self.dropout = nn.Dropout(config.dropout)

    def embed(self, ids: Tensor, spellings: Tensor) -> Tensor:
        words = torch.cat([ids[..., None], spellings], -1).flatten(0, 1)
        index = None
        if not self.usual:
            hashes = (words * 1_000_003 ** torch.arange(words.shape[1])).sum(1)
            _, first, inverse = np.unique(hashes.numpy(), return_index=True, return_inverse=True)
            words, index = words[first], torch.from_numpy(inverse)
        spelled = self.filters(self.characters(words[:, 1:]).transpose(1, 2)).max(-1).values.relu()
        embedded = torch.cat([spelled, self.vectors(words[:, 0])], -1)
        for highway in self.highways:
            transformed, gate = highway(embedded).chunk(2, -1)
            embedded = embedded + gate.sigmoid() * (transformed.relu() - embedded)
        if index is not None:
            embedded = embedded.index_select(0, index)
        return self.dropout(embedded.unflatten(0, ids.shape))

    def read(self, lstm: nn.LSTM, words: Tensor, mask: Tensor) -> Tensor:
        if not self.usual:
            return self.dropout(lstm(words)[0])
        packed = pack_padded_sequence(words, mask.sum(1), batch_first=True, enforce_sorted=False)
        return self.dropout(pad_packed_sequence(lstm(packed)[0], batch_first=True)[0])

    def forward(self, inputs: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        masks = {text: inputs[text] > 0 for text in ("passage", "question")}
        h, u = (
            self.read(self.encoder, self.embed(inputs[text], inputs[f"{text}_characters"]), mask)
            for text, mask in masks.items()
        )
        padding = -1e9 * ~masks["passage"]
        for_h, for_u, for_product = self.similarity
        similarity = h @ (for_h + for_product * u).transpose(1, 2)
        similarity = similarity + (u @ for_u - 1e9 * ~masks["question"])[:, None]
        summary = similarity.softmax(-1) @ u
        focus = (similarity.max(-1).values + padding).softmax(-1)[:, None] @ h
        g = torch.cat([h, h * focus, summary, h * summary], -1)

        m = self.read(self.upper, self.read(self.lower, g, masks["passage"]), masks["passage"])
        m2 = self.read(self.reread, m, masks["passage"])
        start, end = (
            g @ head.weight[0, : g.shape[-1]] + states @ head.weight[0, g.shape[-1] :] + padding
            for head, states in ((self.start, m), (self.end, m2))
        )
        return start, end


def torch_tasks(workload: Workload, usual: bool, bfloat16: bool) -> Tasks:
    if bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        return {}  # its LSTM would fail
    torch.set_flush_denormal(True)
    config, model = workload.config, TorchBiDAF(workload.config, workload.vectors, usual)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    averages = [weight.detach().clone() for weight in weights]
    optimizer = torch.optim.Adadelta(weights, config.learning_rate, rho=0.95, foreach=True)
    batches = workload.random_batches if usual else workload.batches
    pairs = [pair for batch in batches for pair in batch]

    def logits(batch: list[Pair]) -> tuple[Tensor, Tensor]:
        inputs = {k: torch.from_numpy(v).long() for k, v in workload.padder.inputs(batch).items()}
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            return model(inputs)

    def train() -> float:
        model.train()
        for batch in batches:
            (start, end), spans = logits(batch), torch.from_numpy(target_spans(batch)).long()
            optimizer.zero_grad()
            (cross_entropy(start, spans[:, 0, 0]) + cross_entropy(end, spans[:, 0, 1])).backward()
            nn.utils.clip_grad_norm_(weights, config.clip_norm)
            optimizer.step()
            for average, weight in zip(averages, weights, strict=True):
                average.lerp_(weight.detach(), 1 - config.weight_average)
        return len(pairs)

    @torch.inference_mode()
    def answer() -> float:
        model.eval()
        sorted_batches = ([pairs[index] for index in batch] for batch in answering_batches(pairs))
        for batch in batches if usual else sorted_batches:
            logits(batch)
        return len(pairs)

    return {"train": train} if bfloat16 else {"train": train, "answer": answer}
