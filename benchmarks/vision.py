"""Image segmentation and saliency, each beside a simple baseline."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from skimage.color import rgb2lab
from skimage.metrics import variation_of_information
from skimage.segmentation import felzenszwalb
from sklearn.metrics import precision_recall_curve, rand_score, roc_auc_score
from sklearn.metrics.cluster import contingency_matrix

from lrsrr.vision import saliency_map, segment_image

from .common import best_time, data_parser, load, print_table, spread

# The main objects of each BSDS500 image, model-labelled: one annotator, and their regions.
OBJECTS = {
    "3096": (0, [1]),
    "12084": (0, [1, 2]),
    "24077": (2, [3, 4]),
    "42049": (3, [3, 4]),
    "86016": (1, [3]),
    "101085": (3, [7, 8, 9]),
    "108005": (2, [2]),
    "119082": (3, [5]),
    "167062": (0, [2]),
    "253027": (0, [1, 2, 3]),
    "296059": (0, [1, 2]),
    "385039": (0, [2, 3, 4]),
}


def with_object_masks(bsds: Any) -> dict[str, NDArray]:
    return dict(bsds) | {
        f"{name}/mask": np.isin(bsds[f"{name}/segmentations"][annotator], regions)
        for name, (annotator, regions) in OBJECTS.items()
    }


def segmentation_scores(found: NDArray, references: NDArray) -> NDArray:
    """Return the Rand index, the covering and the variation of information, over annotators."""

    def scores(truth: NDArray) -> tuple[float, float, float]:
        table = contingency_matrix(truth.ravel(), found.ravel())
        sizes = table.sum(axis=1)
        overlap = table / (sizes[:, None] + table.sum(axis=0) - table)
        covering = np.average(overlap.max(axis=1), weights=sizes)
        information = variation_of_information(truth, found).sum()
        return rand_score(truth.ravel(), found.ravel()), covering, information

    return np.mean([scores(truth) for truth in references], axis=0)


def saliency_scores(found: NDArray, mask: NDArray) -> tuple[float, float, float]:
    """Return the area under the ROC curve, the best F-measure (β² = 0.3) and the mean error."""
    precision, recall, _ = precision_recall_curve(mask.ravel(), found.ravel())
    measure = 1.3 * precision * recall / np.maximum(0.3 * precision + recall, 1e-12)
    return roc_auc_score(mask.ravel(), found.ravel()), measure.max(), np.abs(found - mask).mean()


def colour_contrast(image: NDArray, width: float) -> NDArray:
    """Return the distance from the mean colour, times a Gaussian of `width` about the centre."""
    lab = gaussian_filter(rgb2lab(image), (2, 2, 0))
    contrast = np.linalg.norm(lab - lab.mean(axis=(0, 1)), axis=2)
    down, across = (np.linspace(-0.5, 0.5, side) for side in contrast.shape)
    contrast *= np.exp(-(down[:, None] ** 2 + across**2) / (2 * width**2))
    return contrast / contrast.max()


def rows(data: Any, truth: str, score: Callable, methods: dict[str, Callable]) -> Iterator[list]:
    for label, method in methods.items():
        figures = []
        for name in data["names"]:
            seconds, found = best_time(partial(method, data[f"{name}/image"]), repeats=1)
            figures.append([*score(found, data[f"{name}/{truth}"]), seconds])
        *scores, times = np.transpose(figures)
        yield [label, *map(spread, scores), np.median(times)]


def main() -> None:
    folder = data_parser(__doc__).parse_args().data
    print("Mean ± standard deviation over 12 images.\n")
    segmenters = {"segment_image": segment_image} | {
        f"Felzenszwalb, scale {scale}": partial(felzenszwalb, scale=scale, sigma=0.8, min_size=200)
        for scale in (200, 350, 500, 700)
    }
    print_table(
        ["Method", "Rand index ↑", "Covering ↑", "Variation of information ↓", "Seconds"],
        rows(load(folder, "bsds_12"), "segmentations", segmentation_scores, segmenters),
    )
    detectors = {"saliency_map": saliency_map} | {
        f"Colour contrast, centre prior {width}": partial(colour_contrast, width=width)
        for width in (0.15, 0.25, 0.4)
    }
    for data in load(folder, "saliency_12"), with_object_masks(load(folder, "bsds_12")):
        print_table(
            ["Method", "AUC ↑", "Best F-measure ↑", "Mean absolute error ↓", "Seconds"],
            rows(data, "mask", saliency_scores, detectors),
        )


if __name__ == "__main__":
    main()
