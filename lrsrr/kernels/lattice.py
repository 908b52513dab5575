"""Passes over stacks of grey images, n × height × width. A signal is an image one pixel high."""

import numpy as np

from .compiling import compiled


@compiled
def neighbour_mean(images: np.ndarray) -> np.ndarray:
    """Average each pixel's four neighbours. At the frame, a pixel stands in for a missing one."""
    n, height, width = images.shape
    means, quarter = np.empty_like(images), np.float32(0.25)
    for k in range(n):
        for i in range(height):
            line, mean = images[k, i], means[k, i]
            above, below = images[k, max(i - 1, 0)], images[k, min(i + 1, height - 1)]
            for j in range(width - 2):
                mean[j + 1] = quarter * (above[j + 1] + below[j + 1] + line[j] + line[j + 2])
            for j in 0, width - 1:
                left, right = line[max(j - 1, 0)], line[min(j + 1, width - 1)]
                mean[j] = quarter * (above[j] + below[j] + left + right)
    return means


@compiled
def chain_messages(log_odds: np.ndarray, bonds: np.ndarray) -> np.ndarray:
    """Return what the rest of its column adds to each pixel's log-odds, in a chain of two labels.

    `bonds[k, i, j]` is the cost of giving pixels (i, j) and (i + 1, j) different labels. By
    max-product, a pixel hands on its log-odds and the message that it got, clipped to that cost.
    """
    n, height, width = log_odds.shape
    messages, upward = np.zeros_like(log_odds), np.empty(width, log_odds.dtype)
    for k in range(n):
        for i in range(height - 1):
            for j in range(width):
                bond = bonds[k, i, j]
                messages[k, i + 1, j] = min(max(log_odds[k, i, j] + messages[k, i, j], -bond), bond)
        upward[:] = 0
        for i in range(height - 2, -1, -1):
            for j in range(width):
                bond = bonds[k, i, j]
                upward[j] = min(max(log_odds[k, i + 1, j] + upward[j], -bond), bond)
                messages[k, i, j] += upward[j]
    return messages


@compiled
def shade_chances(shades: np.ndarray, masks: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return the log chance of each pixel's shade, in the histogram of its image's mask.

    `prior[kind, shade]` is added to the counts, and `shades` are places in that table. The counts
    do not tell the kinds apart, and the first kind's prior sets their total.
    """
    (kinds, n_shades), chances = prior.shape, np.empty(shades.shape, np.float32)
    counts, table = np.empty(prior.size, np.int64), np.empty(prior.size, np.float32)
    for k in range(len(shades)):
        image, mask, found = shades[k].ravel(), masks[k].ravel(), chances[k].ravel()
        counts[:] = 0
        for j in range(len(image)):
            if mask[j]:
                counts[image[j]] += 1
        total = counts.sum() + prior[0].sum()
        for shade in range(n_shades):
            count = counts[shade::n_shades].sum()
            for kind in range(kinds):
                table[kind * n_shades + shade] = np.log((count + prior[kind, shade]) / total)
        for j in range(len(image)):
            found[j] = table[image[j]]
    return chances
