"""Weights for eq. 4 that follow the scale of the data.

A component of singular value σ costs 2 √σ in ‖A‖_* + ‖Z‖_*, so the weakest one sets the prices.
"""

import numpy as np

from .start import Starts, row_weights, spectrum

# λ1, over the value at which the weakest component would just survive. Spare atoms would absorb
# errors at a high λ1; with none, a high one keeps the most extreme rows exact.
_NOISE_MARGIN, _NOISE_MARGIN_WITH_SPARE_ATOMS = 100.0, 6.0
_FAINT = 1e-3  # of ‖X‖. A λ1 set for it keeps components ten thousand times fainter still.
_SLIGHT = 0.01  # the share at which a term only breaks ties
_NOISE_RIDGE = 10.0  # γ over the squared singular value that noise alone reaches


def automatic_weights(
    start: Starts,
    Y: np.ndarray,
    output_weights: np.ndarray,
    sample_weight: np.ndarray | None = None,
    spare_atoms: bool = False,
) -> dict[str, float]:
    """Return λ1, λ2, η and γ under their names in `LRSRegressionProblem`.

    `start` holds only components that stand above the noise. `spare_atoms` says that the problem
    will have more atoms than those and the mean, as "ladmap" always has.
    """
    sizes = spectrum(start, sample_weight)
    n, d, sigma = sizes.n, sizes.d, max(sizes.weakest, _FAINT * sizes.norm)
    margin = _NOISE_MARGIN_WITH_SPARE_ATOMS if spare_atoms else _NOISE_MARGIN
    energy = response_energy(Y, output_weights, sample_weight)
    return {
        "noise_penalty": margin / (sigma**0.5 * (n**0.5 + d**0.5)),
        # ‖Z‖₁ is about √n ‖Z‖_*.
        "code_penalty": _SLIGHT / n**0.5,
        # A useless T costs η/2 × energy: as much as the weakest component.
        "target_weight": 4 * sigma**0.5 / energy if energy else 0.0,
        "ridge": (_SLIGHT * sigma) ** 2 + noise_ridge(n, d, sizes.noise),
    }


def response_energy(
    Y: np.ndarray, output_weights: np.ndarray, sample_weight: np.ndarray | None = None
) -> float:
    """Return ‖(Y − ȳ) W‖², the misfit at T = 0."""
    Y, weights = Y.reshape(len(Y), -1), row_weights(Y, sample_weight)
    squares = weights @ (Y - np.average(Y, axis=0, weights=weights)) ** 2
    return float(squares @ output_weights**2)


def noise_ridge(n: float, d: int, noise: float) -> float:
    """Return a γ that keeps T off the components near the noise, which a fit distorts."""
    return _NOISE_RIDGE * max(n, d) * noise**2
