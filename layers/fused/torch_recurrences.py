"""PyTorch's own LSTM and GRU on packed sequences, which reach cuDNN, with Keras's weights."""

import warnings
from collections.abc import Sequence

import keras
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from spanreader.layers.contracts import Tensor

# The weights stay in Keras's layout, so cuDNN copies them for each call, which costs little.
warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")


def recur(
    rnns: Sequence[keras.layers.RNN], inputs: Tensor, word_mask: Tensor, initial_state: Tensor
) -> tuple[list[Tensor], Tensor]:
    """Each direction's outputs, and the last state. States are laid out as in `Recurrent`."""
    units, is_lstm = rnns[0].units, isinstance(rnns[0], keras.layers.LSTM)
    lengths = word_mask.sum(dim=1).cpu()
    packed = pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False)
    by_length = initial_state[packed.sorted_indices].transpose(0, 1)
    initial = [part.contiguous() for part in by_length.split(units, dim=-1)]
    outputs, *states = (torch.lstm if is_lstm else torch.gru)(
        packed.data,
        packed.batch_sizes,
        initial if is_lstm else initial[0],
        [weight for rnn in rnns for weight in _torch_weights(rnn)],
        has_biases=True,
        num_layers=1,
        dropout=0.0,
        train=torch.is_grad_enabled(),
        bidirectional=len(rnns) == 2,
    )
    padded, _ = pad_packed_sequence(
        packed._replace(data=outputs), batch_first=True, total_length=inputs.shape[1]
    )
    state = torch.cat(states, dim=-1).transpose(0, 1)[packed.unsorted_indices]
    return list(padded.split(units, dim=-1)), state


def _torch_weights(rnn: keras.layers.RNN) -> list[Tensor]:
    kernel, recurrent, bias = map(keras.ops.convert_to_tensor, rnn.cell.weights)
    if isinstance(rnn, keras.layers.LSTM):
        return [kernel.T.contiguous(), recurrent.T.contiguous(), bias, torch.zeros_like(bias)]
    # Keras's GRU has its update gate first, and PyTorch's its reset gate.
    gates = (weight.chunk(3) for weight in (kernel.T, recurrent.T, *bias))
    return [torch.cat([reset, update, new]) for update, reset, new in gates]
