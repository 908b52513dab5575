"""The prior that the pixels of an object lie together."""

import numpy as np

from .compiling import compiled


@compiled
def settle(odds: np.ndarray, steps: int) -> np.ndarray:
    """Turn the odds that each pixel's own value gives into probabilities under an Ising prior.

    This is mean field: the odds are multiplied by ((1 + 2 m) / (3 − 2 m))⁴, about exp(8 m − 4),
    where m is the mean probability of the other pixels in a binomial window of 5 × 5. `odds` is
    frames × height × width, in float32.
    """
    n, height, width = odds.shape
    one, two, three, four, six = np.arange(7, dtype=np.float32)[np.array([1, 2, 3, 4, 6])]
    found = odds / (one + odds)
    line, across = np.empty(width + 4, np.float32), np.empty((height, width), np.float32)
    for frame in range(n):
        q = found[frame]
        for _ in range(steps):
            for i in range(height):
                for j in range(width):
                    line[j + 2] = q[i, j]
                line[0] = line[1] = q[i, 0]
                line[-1] = line[-2] = q[i, -1]
                for j in range(width):
                    near, far = line[j + 1] + line[j + 3], line[j] + line[j + 4]
                    across[i, j] = six * line[j + 2] + four * near + far
            for i in range(height):
                a, b = across[max(i - 2, 0)], across[max(i - 1, 0)]
                c, d = across[min(i + 1, height - 1)], across[min(i + 2, height - 1)]
                for j in range(width):
                    others = (
                        six * (across[i, j] - six * q[i, j]) + four * (b[j] + c[j]) + a[j] + d[j]
                    )
                    m = others * np.float32(1 / 220)
                    up, down = (one + two * m) ** 2, (three - two * m) ** 2
                    weight = odds[frame, i, j] * up * up
                    q[i, j] = weight / (weight + down * down)
    return found
