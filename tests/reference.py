"""Slow NumPy loops over one unpadded sequence, written from the papers' equations.

They take a layer only to read its weights.
"""

import numpy as np


def array(weight):
    return np.asarray(weight.numpy(), np.float64)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(scores):
    powers = np.exp(np.asarray(scores) - np.max(scores))
    return powers / powers.sum()


def cosine(x, y):
    norms = np.linalg.norm(x) * np.linalg.norm(y)
    return x @ y / norms if norms else 0.0


def cat(*parts):
    return np.concatenate(parts, axis=-1)


def affine(layer, x):
    return x @ array(layer.kernel) + (array(layer.bias) if layer.use_bias else 0)


def zero_state(cell):
    return np.zeros(cell.units * (1 if is_gru(cell) else 2))


def is_gru(cell):
    return type(cell).__name__ == "GRUCell"


def cell_step(cell, x, state):
    """The next state: [h; c] for an LSTM and h for a GRU."""
    kernel, recurrent, bias = map(array, (cell.kernel, cell.recurrent_kernel, cell.bias))
    if is_gru(cell):
        x_z, x_r, x_h = np.split(x @ kernel + bias[0], 3)
        h_z, h_r, h_h = np.split(state @ recurrent + bias[1], 3)
        update, reset = sigmoid(x_z + h_z), sigmoid(x_r + h_r)
        return update * state + (1 - update) * np.tanh(x_h + reset * h_h)
    hidden, memory = np.split(state, 2)
    i, f, g, o = np.split(x @ kernel + hidden @ recurrent + bias, 4)
    memory = sigmoid(f) * memory + sigmoid(i) * np.tanh(g)
    return cat(sigmoid(o) * np.tanh(memory), memory)


def merge(outputs, directions):
    return sum(outputs) if directions == "sum" else cat(*outputs)


def recurrent(layer, words, initial=None):
    """The outputs and last states of a `Recurrent`."""
    outputs, states = [], []
    for direction, rnn in enumerate(layer.rnns):
        state = zero_state(rnn.cell) if initial is None else initial[direction]
        output = np.zeros((len(words), rnn.cell.units))
        for position in reversed(range(len(words))) if direction else range(len(words)):
            state = cell_step(rnn.cell, words[position], state)
            output[position] = state[: rnn.cell.units]
        outputs.append(output)
        states.append(state)
    return merge(outputs, layer.directions), np.array(states)


def attend(affinity, words, others, values):
    """The fast reader's att(a, b, v), and its weights."""
    kernel = array(affinity.keys.kernel)
    scores = 0.5 * np.maximum(words @ kernel, 0) @ np.maximum(others @ kernel, 0).T
    weights = np.array([softmax(row) for row in scores])
    return weights @ values, weights


def pool(layer, words):
    return softmax(affine(layer.score, words)[:, 0]) @ words
