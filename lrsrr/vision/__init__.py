"""Applications to video and images. Those for images need scikit-image."""

from .foreground import foreground_mask
from .motion import segment_motion
from .saliency import saliency_map
from .segmentation import segment_image

__all__ = ["foreground_mask", "saliency_map", "segment_image", "segment_motion"]
