"""The slides' applications to video and images."""

from .motion import segment_motion

__all__ = ["segment_motion"]
