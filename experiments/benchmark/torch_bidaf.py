"""The `bidaf` preset in PyTorch, for comparison only."""

import itertools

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
from spanreader.training.steps.shards import prefetched


class TorchBiDAF(nn.Module):
    """On a GPU its LSTMs are cuDNN's. With `packed` on, each row is read up to its own length.

    With it off, PyTorch is at its fastest. The LSTMs read the padding too, which is only right
    where there is none, and on a CPU each distinct word is embedded once.
    """

    def __init__(self, config: Config, vectors: np.ndarray, packed: bool) -> None:
        super().__init__()
        self.packed = packed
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
        if not (self.packed or ids.is_cuda):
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

    def read(self, lstm: nn.LSTM, words: Tensor, lengths: Tensor) -> Tensor:
        if not self.packed:
            return self.dropout(lstm(words)[0])
        packed = pack_padded_sequence(words, lengths, batch_first=True, enforce_sorted=False)
        return self.dropout(pad_packed_sequence(lstm(packed)[0], batch_first=True)[0])

    def forward(self, inputs: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """`inputs` are on the CPU, where packing needs the lengths, so nothing waits for a GPU."""
        lengths = {text: (inputs[text] > 0).sum(1) for text in ("passage", "question")}
        inputs = {k: ids.to(self.similarity.device, non_blocking=True) for k, ids in inputs.items()}
        masks = {text: inputs[text] > 0 for text in lengths}
        h, u = (
            self.read(self.encoder, self.embed(inputs[text], inputs[f"{text}_characters"]), length)
            for text, length in lengths.items()
        )
        padding = -1e9 * ~masks["passage"]
        for_h, for_u, for_product = self.similarity
        similarity = h @ (for_h + for_product * u).transpose(1, 2)
        similarity = similarity + (u @ for_u - 1e9 * ~masks["question"])[:, None]
        summary = similarity.softmax(-1) @ u
        focus = (similarity.max(-1).values + padding).softmax(-1)[:, None] @ h
        g = torch.cat([h, h * focus, summary, h * summary], -1)

        m = self.read(self.upper, self.read(self.lower, g, lengths["passage"]), lengths["passage"])
        m2 = self.read(self.reread, m, lengths["passage"])
        start, end = (
            g @ head.weight[0, : g.shape[-1]] + states @ head.weight[0, g.shape[-1] :] + padding
            for head, states in ((self.start, m), (self.end, m2))
        )
        return start, end


def torch_tasks(
    workload: Workload, packed: bool = False, bucketed: bool = True, bfloat16: bool = False
) -> Tasks:
    if bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        return {}  # Its LSTM would fail.
    torch.set_flush_denormal(True)
    torch.set_float32_matmul_precision("high")  # A GPU may then use TF32, as JAX does by default.
    device = "cuda" if torch.cuda.is_available() else "cpu"
    config, model = (
        workload.config,
        TorchBiDAF(workload.config, workload.vectors, packed).to(device),
    )
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    averages = [weight.detach().clone() for weight in weights]
    optimizer = torch.optim.Adadelta(weights, config.learning_rate, rho=0.95, foreach=True)
    batches = workload.batches if bucketed else workload.random_batches
    pairs = [pair for batch in batches for pair in batch]

    def tensor(array: np.ndarray) -> Tensor:
        ids = torch.from_numpy(array).long()
        return ids.pin_memory() if device == "cuda" else ids

    def inputs_of(batch: list[Pair]) -> dict[str, Tensor]:
        return {name: tensor(ids) for name, ids in workload.padder.inputs(batch).items()}

    feed = prefetched((inputs_of(x), tensor(target_spans(x))) for x in itertools.cycle(batches))

    def train() -> float:
        model.train()
        for inputs, targets in itertools.islice(feed, len(batches)):
            with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
                start, end = model(inputs)
            spans = targets.to(device, non_blocking=True)
            optimizer.zero_grad()
            (cross_entropy(start, spans[:, 0, 0]) + cross_entropy(end, spans[:, 0, 1])).backward()
            nn.utils.clip_grad_norm_(weights, config.clip_norm)
            optimizer.step()
            with torch.no_grad():
                torch._foreach_lerp_(averages, weights, 1 - config.weight_average)
        float(averages[0].sum())  # This waits until the device has finished.
        return len(pairs)

    @torch.inference_mode()
    def answer() -> float:
        model.eval()
        sorted_batches = ([pairs[index] for index in batch] for batch in answering_batches(pairs))
        for batch in sorted_batches if bucketed else batches:
            model(inputs_of(batch))
        return len(pairs)

    answers = workload.times_answering and not bfloat16
    return {"train": train, "answer": answer} if answers else {"train": train}
