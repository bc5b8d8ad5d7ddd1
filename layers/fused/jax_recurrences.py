"""The LSTM, the GRU and the Match-LSTM as one lean loop, which runs both directions at once.

On a GPU a loop costs as many kernel launches as its body has. So the body holds one product and
the gates. The inputs' product comes before the loop, and every weight's gradient after it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import keras

from spanreader.layers.contracts import Tensor

# It makes the next state of what all words share, one word's inputs, `h @ kernel` and the state.
Transition = Callable[[Any, Any, Tensor, Tensor], Tensor]

_UNROLL = 8 if jax.default_backend() == "gpu" else 1


def recur(
    rnns: Sequence[keras.layers.RNN], inputs: Tensor, word_mask: Tensor, initial_state: Tensor
) -> tuple[list[Tensor], Tensor]:
    """Each direction's outputs, and the last state. States are laid out as in `Recurrent`."""
    kernels, recurrent_kernels, biases = zip(*(_weights(rnn.cell) for rnn in rnns), strict=True)
    projected = _by_time([inputs @ kernel for kernel in kernels])
    present = _by_time([word_mask[:, :, None]] * len(rnns))
    states = _scan(
        _cell,
        jnp.stack(recurrent_kernels),
        jnp.stack(biases)[:, None],
        (projected, present),
        initial_state.swapaxes(0, 1),
    )
    return _by_direction(states[..., : rnns[0].units] * present), states[-1].swapaxes(0, 1)


def match(
    layer: Any,
    passage: Tensor,
    question: Tensor,
    passage_mask: Tensor,
    question_mask: Tensor,
    initial: Tensor,
    directions: int,
) -> list[tuple[Tensor, Tensor]]:
    """For each direction of a `MatchLSTM`, its outputs and its attention weights."""
    kernel, recurrent_kernel, bias = _weights(layer.cell)
    state_kernel, width = layer.state_kernel.value, passage.shape[-1]
    attended = (layer.to_key(question), layer.scorer.value, question_mask)
    words = (passage @ kernel[:width], layer.to_query(passage), passage_mask[:, :, None])
    projected, queries, present = (_by_time([each] * directions) for each in words)
    initial = jnp.stack([initial] * directions)
    states = _scan(
        _match_cell,
        jnp.concatenate([state_kernel, recurrent_kernel], axis=-1),
        (attended, question @ kernel[width:], bias),
        (projected, queries, present),
        initial,
    )
    before = _states_before(states, initial)[..., : layer.units]
    weights = _attention(queries + before @ state_kernel, *attended)
    outputs = (_by_direction(each * present) for each in (states[..., : layer.units], weights))
    return list(zip(*outputs, strict=True))


def _cell(bias: Tensor, word: Any, recurrent: Tensor, state: Tensor) -> Tensor:
    """Keras's `LSTMCell` or `GRUCell`, after their products. Padding leaves the state as it is."""
    projected, present = word
    if projected.shape[-1] == 3 * state.shape[-1]:
        update, reset, new = jnp.split(projected + bias[..., 0, :], 3, axis=-1)
        from_state = jnp.split(recurrent + bias[..., 1, :], 3, axis=-1)
        new = jnp.tanh(new + jax.nn.sigmoid(reset + from_state[1]) * from_state[2])
        after = new + jax.nn.sigmoid(update + from_state[0]) * (state - new)
    else:
        write, forget, new, read = jnp.split(projected + recurrent + bias, 4, axis=-1)
        memory = jax.nn.sigmoid(forget) * state[..., new.shape[-1] :]
        memory += jax.nn.sigmoid(write) * jnp.tanh(new)
        after = jnp.concatenate([jax.nn.sigmoid(read) * jnp.tanh(memory), memory], axis=-1)
    return jnp.where(present, after, state)


def _match_cell(shared: Any, word: Any, recurrent: Tensor, state: Tensor) -> Tensor:
    (attended, values, bias), (projected, query, present) = shared, word
    from_state, recurrent = jnp.split(recurrent, [query.shape[-1]], axis=-1)
    weights = _attention(query + from_state, *attended)
    projected += jnp.sum(weights[..., None] * values, axis=-2)
    return _cell(bias, (projected, present), recurrent, state)


def _attention(query: Tensor, keys: Tensor, scorer: Tensor, question_mask: Tensor) -> Tensor:
    scores = jnp.sum(scorer * jnp.tanh(keys + query[..., None, :]), axis=-1)
    return jax.nn.softmax(jnp.where(question_mask, scores, -1e9))


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _scan(step: Transition, kernel: Tensor, shared: Any, words: Any, initial: Tensor) -> Tensor:
    """The state after each word: (words, directions, batch, state)."""

    def advance(state: Tensor, word: Any) -> tuple[Tensor, Tensor]:
        state = step(shared, word, _recurrent(state, kernel), state)
        return state, state

    return jax.lax.scan(advance, initial, words, unroll=_UNROLL)[1]


def _scan_forward(step: Transition, *operands: Any) -> tuple[Tensor, Any]:
    states = _scan(step, *operands)
    return states, (*operands, states)


def _scan_backward(step: Transition, saved: Any, d_states: Tensor) -> tuple[Any, ...]:
    """The loop carries only the state's gradient. The rest follows for all words at once."""
    kernel, shared, words, initial, states = saved
    before = _states_before(states, initial)
    recurrent, pull_product = jax.vjp(partial(_recurrent, before), kernel)
    transposed = kernel.swapaxes(-1, -2)

    def retreat(d_state: Tensor, inputs: Any) -> tuple[Tensor, Tensor]:
        word, product, state, d_output = inputs
        d_after = d_state + d_output
        d_product, d_before = jax.vjp(partial(step, shared, word), product, state)[1](d_after)
        through_product = d_product @ transposed
        rest = d_before.shape[-1] - through_product.shape[-1]
        return d_before + jnp.pad(through_product, [(0, 0), (0, 0), (0, rest)]), d_after

    inputs = (words, recurrent, before, d_states)
    d_initial, d_after = jax.lax.scan(
        retreat, jnp.zeros_like(initial), inputs, reverse=True, unroll=_UNROLL
    )
    d_shared, d_words, d_recurrent, _ = jax.vjp(step, shared, words, recurrent, before)[1](d_after)
    return *pull_product(d_recurrent), d_shared, d_words, d_initial


_scan.defvjp(_scan_forward, _scan_backward)


def _recurrent(state: Tensor, kernel: Tensor) -> Tensor:
    return jnp.einsum("...bh,...hg->...bg", state[..., : kernel.shape[-2]], kernel)


def _states_before(states: Tensor, initial: Tensor) -> Tensor:
    return jnp.concatenate([initial[None], states[:-1]])


def _weights(cell: keras.layers.Layer) -> list[Tensor]:
    return [weight.value for weight in cell.weights]


def _by_time(directions: Sequence[Tensor]) -> Tensor:
    """(words, directions, batch, width), in the order in which each direction reads."""
    forward, *backward = (each.swapaxes(0, 1) for each in directions)
    return jnp.stack([forward, *(each[::-1] for each in backward)], axis=1)


def _by_direction(by_time: Tensor) -> list[Tensor]:
    forward, *backward = jnp.unstack(by_time, axis=1)
    return [each.swapaxes(0, 1) for each in (forward, *(each[::-1] for each in backward))]
