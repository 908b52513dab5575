"""Telling objects from the shadows that they cast.

An object ignores the background b. A shadow is ρ b, so the background's texture shows through it.
The attenuations ρ at which that happens are learned from the video, which may have none.
"""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import gaussian_filter, label

from .background import LEAST_NOISE, Split, channel_mean

_LEVELS = 16  # of attenuation, from black to none
_FAINTEST = 2 * LEAST_NOISE  # gradient that can be told from none
_SIGNIFICANT = 4.0  # standard errors
_LEAST_SHOWING = 0.05  # of the gradients at a level
_IN_RANGE, _OUT_OF_RANGE = 2.0, 0.05  # a level's likelihood in a shadow over that in an object
_WINDOW = 3.0  # pixels, over which the evidence is pooled
_LEAST_CASTER = 0.2  # of a region, which must be object if the rest is to be its shadow
_WITHIN_A_FRAME = np.pad(np.ones((1, 3, 3)), [(1, 1), (0, 0), (0, 0)])


def shadow_levels(frames: np.ndarray, found: Split) -> np.ndarray:
    """Mark the levels of attenuation at which the mask shows the background's gradients.

    An object's gradient is as likely to mirror the background's as to match it: a sign test.
    """
    levels = _levels(frames, found)
    counts = np.zeros((3, _LEVELS + 1))
    for places, seen, shown in _gradients(frames, found, levels):
        clear = np.abs(shown) > _FAINTEST
        near = (clear & (np.abs(seen - sign * shown) < np.abs(shown) / 2) for sign in (1, -1))
        counts += [np.bincount(levels[places], cases, _LEVELS + 1) for cases in (clear, *near)]
    tested, matched, mirrored = counts[:, :-1]
    least = np.maximum(_SIGNIFICANT * np.sqrt(matched + mirrored), _LEAST_SHOWING * tested)
    return np.append(matched - mirrored > least, False)


def shadows(frames: np.ndarray, found: Split, in_range: np.ndarray) -> np.ndarray:
    """Mark the parts of the mask that are likelier shadow than object, and touch an object.

    `in_range` is from `shadow_levels`. A pixel's evidence is its level, and whether its gradient
    is nearer to the background's or to zero, under Cauchy errors.
    """
    if not in_range.any():
        return np.zeros_like(found.mask)
    levels = _levels(frames, found)
    evidence = np.log(np.where(in_range, _IN_RANGE, _OUT_OF_RANGE), dtype=np.float32)[levels]
    for places, seen, shown in _gradients(frames, found, levels):
        ratio = (_FAINTEST**2 + seen**2) / (_FAINTEST**2 + (seen - shown) ** 2)
        evidence[places] += in_range[levels[places]] * np.log(ratio)
    evidence *= found.mask & (found.odds > 1)
    shaded = found.mask & (gaussian_filter(evidence, _WINDOW, axes=(1, 2)) > 0)
    regions = label(found.mask, _WITHIN_A_FRAME)[0]
    areas = np.bincount(regions.ravel())
    cast = np.bincount(regions[shaded], minlength=len(areas)) <= (1 - _LEAST_CASTER) * areas
    return shaded & cast[regions]


def _levels(frames: np.ndarray, found: Split) -> np.ndarray:
    """Return each pixel's level of attenuation, or `_LEVELS` if any channel is brighter."""
    ratio = channel_mean(frames) / np.maximum(channel_mean(found.background), LEAST_NOISE)
    levels = (ratio * _LEVELS).clip(0, _LEVELS - 1).astype(np.uint8)
    return np.where(channel_mean(np.maximum(frames - found.background, 0)) > 0, _LEVELS, levels)


def _gradients(
    frames: np.ndarray, found: Split, levels: np.ndarray
) -> Iterator[tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray]]:
    """Yield, down and across, the places inside the mask, their gradients, and a shadow's.

    Central differences leave out the pixel that set the level, which would bias them.
    """
    x, b, mask = channel_mean(frames), channel_mean(found.background), found.mask
    for down, across in (1, 0), (0, 1):
        inner = mask[:, down : -down or None, across : -across or None]
        t, i, j = np.nonzero(inner)
        before, after = (t, i, j), (t, i + 2 * down, j + 2 * across)
        kept = mask[before] & mask[after]
        places = t[kept], i[kept] + down, j[kept] + across
        seen, behind = ((image[after] - image[before])[kept] for image in (x, b))
        yield places, seen, behind * (levels[places] + 0.5) / _LEVELS
