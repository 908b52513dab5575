"""Find what moves in a video, under changing light, even while it stands still."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_sample_image

from lrsrr.vision import foreground_mask

# Film a photograph for 120 frames as the light drifts. One disc flies past, and one lands a while.
scene = load_sample_image("china.jpg")[::6, ::6].mean(axis=2) / 255
y, x = np.indices(scene.shape)
time = np.linspace(0, 1, 120)[:, None, None]
light = 0.75 + 0.25 * np.sin(7 * time) * x / x.max()
first = np.hypot(x - np.interp(time, [0, 0.3, 0.6, 1], [0, 45, 45, x.max()]), y - 55) < 7
second = np.hypot(x - (1 - time) * x.max(), y - 20 - 12 * np.sin(9 * time)) < 6
video = np.where(first, 0.9, np.where(second, 0.05, scene * light))
video += np.random.default_rng(0).normal(0, 0.01, video.shape)

masks = {
    "0.1 from the median frame": abs(video - np.median(video, axis=0)) > 0.1,
    "foreground_mask": foreground_mask(video),
}
truth = first | second
for name, mask in masks.items():
    print(f"{name}: F-measure {2 * np.sum(mask & truth) / (mask.sum() + truth.sum()):.2f}")

_, axes = plt.subplots(2, 3, figsize=(9, 4.4), layout="constrained")
for row, number in zip(axes, (40, 80), strict=True):
    for panel, (title, frames) in zip(
        row, ({f"frame {number}": video} | masks).items(), strict=True
    ):
        panel.imshow(frames[number], cmap="gray", vmin=0, vmax=1)
        panel.set(title=title, xticks=[], yticks=[])
plt.show()
