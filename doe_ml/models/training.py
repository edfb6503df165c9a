"""The one training loop: Adam on a pure loss function and a pytree of parameters.

Code is compiled for each `loss`, `project` and set of shapes. Both functions are looked up by
equality, so pass module-level functions, or frozen dataclasses with `__call__`: a fresh lambda or
`partial` compiles again. Numbers that vary between trials belong in `extras`. Those, the `Adam`
settings, the seed and the number of steps never recompile.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from doe_ml.models.batches import FILLER, Epochs, Round, Steps, capacity

Tree = Any  # arrays, in any nesting of tuples, lists and dicts

STEPS_PER_CALL = 128

_MOMENTS = optax.scale_by_adam()


class Step(NamedTuple):
    """What a loss may use besides the parameters and the batch."""

    extras: Tree  # as given to `train`: penalty weights, or whole arrays such as a pool of rows
    key: Array  # random, and fresh at each step
    progress: Array  # the share of all steps that is done, from 0 towards 1
    real: Array  # (batch,): false for the rows that pad the last batch of an epoch

    def mean(self, per_row: Array) -> Array:
        return jnp.mean(per_row, where=self.real)


Loss = Callable[[Tree, Tree, Step], Array]  # (parameters, batch, step) -> a scalar
Projection = Callable[[Tree, Tree], Tree]  # (parameters, extras) -> feasible parameters


class Adam(NamedTuple):
    lr: float
    lr_decay: float = 1.0  # multiplies lr after each round
    weight_decay: float = 0.0  # added to the gradient: L2, not AdamW


@dataclass(frozen=True)
class Trained:
    params: Tree  # of the best round, or of the last where nothing validates
    best_round: int  # counted from 1
    training_losses: tuple[float, ...]  # each round's mean, penalties included
    validation_losses: tuple[float, ...]
    rows_seen: int
    seconds: float  # on the clock, without compilation and validation
    cpu_seconds: float  # likewise
    compile_seconds: float

    @property
    def rows_per_s(self) -> float:
        return self.rows_seen / self.seconds


class _State(NamedTuple):
    params: Tree
    moments: Tree
    loss_sum: Any


def train(
    loss: Loss,
    params: Tree,
    rows: Tree,
    plan: Epochs | Steps,
    adam: Adam,
    *,
    seed: int,
    extras: Tree = (),
    project: Projection | None = None,
    validate: Callable[[Tree], Any] | None = None,
    patience: int | None = None,
) -> Trained:
    """Minimises `loss` over batches of `rows`, whose arrays share their first axis.

    `project` is applied at the start and after every step. `validate` gives a loss for the
    parameters after each round; it is called as it is, so compile what it uses. The round with the
    least is kept, and `patience` rounds without a new least end the training.
    Raises FloatingPointError if training diverges before any round can be kept.
    """
    count, random = len(jax.tree.leaves(rows)[0]), np.random.default_rng(seed)
    key = random.integers(2**32, size=2, dtype=np.uint32)
    padded = jax.tree.map(lambda array: pad_rows(array, capacity(count)), rows)
    given = jax.device_put((padded, jax.tree.map(np.asarray, extras), key, plan.steps(count)))
    advance = partial(_advance, loss, project, *given)
    state = _start(project, params, given[1])

    kept, least, best_round, rows_seen = None, math.inf, 0, 0
    training_losses: list[float] = []
    validation_losses: list[float] = []
    compiling, running = _Stopwatch(), _Stopwatch()
    for number, order in enumerate(plan.rounds(count, random), start=1):
        rates = np.array([adam.lr * adam.lr_decay ** (number - 1), adam.weight_decay], np.float32)
        if number == 1:
            with compiling:  # a call that takes no step
                float(advance(state, rates, pad_rows(order[:0], STEPS_PER_CALL), 0).loss_sum)
        with running:
            state, mean_loss = _run_round(advance, state, rates, order)
        rows_seen += int(np.count_nonzero(order != FILLER))
        training_losses.append(mean_loss)
        if validate is None:
            kept, best_round = state.params if math.isfinite(mean_loss) else None, number
        else:
            validation_losses.append(float(validate(state.params)))
            if validation_losses[-1] < least:
                kept, least, best_round = state.params, validation_losses[-1], number
        if not math.isfinite(mean_loss) or (patience and number - best_round >= patience):
            break
    if kept is None:
        raise FloatingPointError(f"training diverged at lr {adam.lr:g}. Try a lower one.")
    history = tuple(training_losses), tuple(validation_losses)
    return Trained(kept, best_round, *history, rows_seen, running.wall, running.cpu, compiling.wall)


def pad_rows(array: Any, length: int) -> Any:
    """The array, with rows of zeros added up to `length`."""
    array = np.asarray(array)
    return np.concatenate([array, np.zeros((length - len(array), *array.shape[1:]), array.dtype)])


def _run_round(
    advance: Callable[..., _State], state: _State, rates: Any, order: Round
) -> tuple[_State, float]:
    state = state._replace(loss_sum=jax.device_put(np.float32(0)))
    for start in range(0, len(order), STEPS_PER_CALL):
        part = order[start : start + STEPS_PER_CALL]
        state = advance(state, rates, pad_rows(part, STEPS_PER_CALL), len(part))
    return state, float(state.loss_sum) / len(order)


@partial(jax.jit, static_argnums=0)
def _start(project: Projection | None, params: Tree, extras: Tree) -> _State:
    # A Python number is weakly typed until its first update, which would compile the loop twice.
    params = jax.tree.map(lambda array: array.astype(jnp.float32), params)
    params = project(params, extras) if project else params
    return _State(params, _MOMENTS.init(params), jnp.zeros((), jnp.float32))


@partial(jax.jit, static_argnums=(0, 1))
def _advance(
    loss: Loss,
    project: Projection | None,
    rows: Tree,
    extras: Tree,
    key: Array,
    all_steps: Array,
    state: _State,
    rates: Array,
    order: Array,
    steps: int,
) -> _State:
    """Takes the first `steps` batches of `order`."""
    lr, weight_decay = rates

    def take_step(index: Array, state: _State) -> _State:
        chosen, done = order[index], state.moments.count
        batch = jax.tree.map(lambda array: jnp.take(array, chosen, axis=0, mode="clip"), rows)
        step = Step(extras, jax.random.fold_in(key, done), done / all_steps, chosen != FILLER)
        value, slopes = jax.value_and_grad(loss)(state.params, batch, step)
        slopes = jax.tree.map(lambda slope, at: slope + weight_decay * at, slopes, state.params)
        moves, moments = _MOMENTS.update(slopes, state.moments)
        params = jax.tree.map(lambda at, move: at - lr * move, state.params, moves)
        params = project(params, extras) if project else params
        return _State(params, moments, state.loss_sum + value)

    advanced: _State = jax.lax.fori_loop(0, steps, take_step, state)
    return advanced


class _Stopwatch:
    """Adds up the time spent inside its `with` blocks."""

    wall = cpu = 0.0

    def __enter__(self) -> None:
        self._started = time.perf_counter(), time.process_time()

    def __exit__(self, *_: object) -> None:
        self.wall += time.perf_counter() - self._started[0]
        self.cpu += time.process_time() - self._started[1]
