"""The slides' applications to video and images. Those for images need scikit-image."""

from .motion import segment_motion
from .saliency import saliency_map
from .segmentation import segment_image

__all__ = ["saliency_map", "segment_image", "segment_motion"]
