"""The CTC loss in float64, by the textbook recursion on logarithms."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpwatch import Reference

Array = NDArray[Any]

_ROUNDINGS_A_FRAME = 16  # of the softmax, and of one step in each direction


@dataclass(frozen=True)
class Alignment:
    """Samples' labels, and how many frames each has to fit."""

    labels: Array
    label_starts: Array
    input_lengths: Array
    blank: int

    def costs(self, activations: Array, dtype: str) -> Reference:
        return self._references(activations, dtype, None)["costs"]

    def costs_and_gradient(self, activations: Array, dtype: str, scales: Array) -> dict[str, Reference]:
        """`scales` multiplies each sample's gradient."""
        return self._references(activations, dtype, scales)

    def _references(self, activations: Array, dtype: str, scales: Array | None) -> dict[str, Reference]:
        samples = activations.shape[1]
        costs, gradient, size = np.zeros(samples), np.zeros(activations.shape), np.zeros(activations.shape)
        limits = np.finfo(dtype)

        def fill(n: int) -> None:
            frames = self.input_lengths[n]
            labels = self.labels[self.label_starts[n] : self.label_starts[n + 1]]
            if len(labels) + np.count_nonzero(labels[1:] == labels[:-1]) > frames:
                return
            states = np.full(2 * len(labels) + 1, self.blank)
            states[1::2] = labels
            with np.errstate(invalid="ignore"):
                log_p = np.maximum(_log_softmax(activations[:frames, n]), np.log(float(limits.tiny)))
                # Logarithms lose digits as they grow, so float64 ones cannot judge a float64 kernel.
                emitted = log_p[:, states].astype(np.longdouble if dtype == "float64" else np.float64)
                log_alpha = _log_arrivals(emitted, states) + emitted
                log_total = np.logaddexp.reduce(log_alpha[-1, -2:])
                costs[n] = -log_total
                if scales is None:
                    return
                log_beta = _log_arrivals(emitted[::-1, ::-1], states[::-1])[::-1, ::-1]
                shares = np.exp((log_alpha + log_beta - log_total).astype(np.float64))
            p = np.exp(log_p)
            p_size = _with_exponent_error(p, log_p) + float(limits.tiny / limits.eps)
            np.subtract.at(p.T, states, shares.T)
            np.add.at(p_size.T, states, _with_exponent_error(shares, np.log(shares + limits.tiny)).T)
            gradient[:frames, n], size[:frames, n] = scales[n] * p, abs(scales[n]) * p_size

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(fill, range(samples)))
        # A frame's p is off by some roundings, and by one more for each unit of −ln p.
        roundings = _ROUNDINGS_A_FRAME * self.input_lengths + np.nan_to_num(costs)
        return {
            "costs": Reference(
                costs, terms=_ROUNDINGS_A_FRAME, magnitude=np.where(costs, costs + self.input_lengths, 0)
            ),
            "gradient": Reference(gradient, terms=roundings[:, None], magnitude=size),
        }


def _log_softmax(u: Array) -> Array:
    shifted = u - u.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def _log_arrivals(emitted: Array, states: Array) -> Array:
    """[t, s] sums the paths that enter state s at frame t, before its emission."""
    skipping = np.flatnonzero(states[2:] != states[:-2]) + 2
    arrivals = np.full(emitted.shape, -np.inf, emitted.dtype)
    arrivals[0, :2] = 0
    for t in range(1, len(emitted)):
        before, now = arrivals[t - 1] + emitted[t - 1], arrivals[t]
        now[0] = before[0]
        now[1:] = np.logaddexp(before[1:], before[:-1])
        now[skipping] = np.logaddexp(now[skipping], before[skipping - 2])
    return arrivals


def _with_exponent_error(value: Array, logarithm: Array) -> Array:
    """A rounding of x moves exp(x) by |x| roundings."""
    return np.asarray(value * (1 - logarithm / _ROUNDINGS_A_FRAME))
