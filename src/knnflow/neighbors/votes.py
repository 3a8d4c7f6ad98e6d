"""The votes of a neighbourhood."""

from dataclasses import dataclass, replace

import numpy as np

TIE = 1e-12


@dataclass(frozen=True)
class Neighbourhood:
    distances: np.ndarray
    rows: np.ndarray
    labels: np.ndarray
    within: np.ndarray

    def squared(self):
        return replace(self, distances=self.distances**2)


@dataclass(frozen=True)
class Votes:
    shares: np.ndarray
    winners: np.ndarray
    tied: np.ndarray


def vote(hood, ks, weights, ties="nearest"):
    d = hood.distances
    members = np.eye(hood.within.shape[1])[hood.labels]
    members = np.concatenate([members, (hood.within - members.sum(1))[:, None]], axis=1)
    d = np.concatenate([d, d[:, -1:]], axis=1)
    shares = np.empty((len(weights), len(ks), *hood.within.shape))
    closeness = np.empty((len(ks), *hood.within.shape))
    sizes = members.sum(2)
    for j, k in enumerate(ks):
        kth = d[:, k - 1 : k]
        inner = d < kth * (1 - TIE)
        level = ~inner & (d <= kth * (1 + TIE))
        seats = inner + level * ((k - inner.sum(1)) / (level * sizes).sum(1))[:, None]
        edge = d[:, k : k + 1] if k + 1 < d.shape[1] else kth * (k + 1) / k
        with np.errstate(all="ignore"):
            inverse = np.where(d[:, :1] == 0, d == 0, d[:, :1] / d)
        linear = np.where(edge <= d[:, :1] * (1 + TIE), 1, np.maximum(edge - d, 0))
        closeness[j] = np.einsum("qm,qmc->qc", seats * inverse, members)
        for i, name in enumerate(weights):
            weight = {"uniform": 1, "distance": inverse, "linear": linear}[name]
            shares[i, j] = np.einsum("qm,qmc->qc", seats * weight, members)
    shares /= shares.sum(-1, keepdims=True)
    top = shares >= shares.max(-1, keepdims=True) * (1 - TIE)
    winners = (top * (1 + closeness) if ties == "nearest" else top).argmax(-1)
    return Votes(shares, winners, top.sum(-1) > 1)
