"""Class probabilities from ridge scores, and the labels that they show to be wrong."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ..rows.sampling import as_counts

_PRIOR_SLOPE = 20.0  # the prior deviation of the slopes, which keeps them finite if none errs
_LEAST_SLOPE = 1.0  # Too few rows to validate must not flatten the scores.


@dataclass(frozen=True, eq=False)
class LabelModel:
    """P(label k) = (1 − ρ) softmax(β s)ₖ + ρ / K, for K classes with the scores s.

    Attributes
    ----------
    slope : float
        β, the inverse of the temperature.
    noise_rate : float
        ρ, the share of labels that are drawn at random.
    gain, shift : ndarray
        The ridge's scores become s = gain × score + shift. Without these, which depend only on the
        classes' shares, a rare class would seldom score highest.
    """

    slope: float
    noise_rate: float
    gain: np.ndarray
    shift: np.ndarray

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Return the probability of each label, from the scores s."""
        chances = softmax(self.slope * _for_each_class(scores), axis=1)
        return (1 - self.noise_rate) * chances + self.noise_rate / chances.shape[1]

    def believed(self, scores: np.ndarray, Y: np.ndarray) -> np.ndarray:
        """Return the expected ±1 indicators of the true class, given the ridge's scores too."""
        chances = softmax(self.slope * _for_each_class(self.gain * scores + self.shift), axis=1)
        given = _for_each_class(Y) > 0
        chances *= (1 - self.noise_rate) * given + self.noise_rate / given.shape[1]
        return (2 * chances / chances.sum(axis=1, keepdims=True) - 1)[:, -Y.shape[1] :]


def fit_label_model(scores: np.ndarray, Y: np.ndarray, weights: np.ndarray) -> LabelModel:
    """Maximise the likelihood of the ±1 indicators Y, given held-out scores.

    A ridge that fits well estimates each class's probability. One that fits poorly scales each
    discriminant by its class's share, which a gain of 1 / share undoes. The likeliest power of that
    gain is kept. Random labels are admitted only if they pay for their parameter, by the BIC.
    """
    given, counts = _for_each_class(Y) > 0, as_counts(weights)
    share, m = (counts @ given + 1) / (counts.sum() + given.shape[1]), Y.shape[1]
    log_share, centre = np.log(share) - np.log(share).mean(), 2 * share - 1
    powers, least_rate = (0.0, 0.5, 1.0) if m > 1 else (0.0,), 0.1 / (counts.sum() + 1)
    gains = [(len(share) * share) ** -power for power in powers]
    centred = _for_each_class(scores) - centre
    features = [np.stack(np.broadcast_arrays(gain * centred, log_share)) for gain in gains]

    # No label is ever certain: one row more could have been the first exception.
    plain = [_maximise(f, given, counts, [2.0, 0.0], (least_rate, least_rate)) for f in features]
    best = int(np.argmin([cost for cost, _ in plain]))
    (cost, found), gain = plain[best], gains[best]
    noisy_cost, noisy = _maximise(features[best], given, counts, list(found[:2]), (least_rate, 0.5))
    slope, tilt, rate = noisy if cost - noisy_cost > np.log(counts.sum()) / 2 else found
    shift = tilt / slope * log_share - gain * centre
    return LabelModel(float(slope), float(rate), gain[-m:], shift[-m:])


def _maximise(
    features: np.ndarray,
    given: np.ndarray,
    counts: np.ndarray,
    start: list[float],
    rates: tuple[float, float],
) -> tuple[float, np.ndarray]:
    """Return the least −log posterior, with the two features' slopes and the ρ that give it."""
    from scipy.optimize import minimize  # Kept out of start-up.

    n, K, own = counts.sum(), given.shape[1], features[:, given]

    def cost(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, rate = parameters[:2], parameters[2]
        chances = softmax(np.tensordot(slopes, features, 1), axis=1)
        chance = chances[given]
        likelihood = (1 - rate) * chance + rate / K
        surprise = own - np.einsum("fnk,nk->fn", features, chances)
        prior = slopes / _PRIOR_SLOPE**2
        by_slopes = surprise @ (counts * (1 - rate) * chance / likelihood) - prior
        by_rate = counts @ ((1 / K - chance) / likelihood)
        total = counts @ np.log(likelihood) - slopes @ prior / 2
        return -total / n, -np.r_[by_slopes, by_rate] / n

    bounds, options = [(_LEAST_SLOPE, None), (None, None), rates], {"ftol": 1e-13, "gtol": 1e-9}
    first = np.r_[start, np.mean(rates)]
    found = minimize(cost, first, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return n * found.fun, found.x


def class_emphasis(Y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return a factor on each row's weight, lest the cleaning take a rare class for errors.

    It is 1 / √share. Equal totals for the classes would leave few effective rows.
    """
    labels = _for_each_class(Y).argmax(axis=1)
    share = np.bincount(labels, weights)[labels] / weights.sum()
    return 1 / np.sqrt(np.where(share > 0, share, 1.0))


def _for_each_class(scores: np.ndarray) -> np.ndarray:
    """Two classes share one column, which is the second's."""
    return np.c_[-scores, scores] if scores.shape[1] == 1 else scores
