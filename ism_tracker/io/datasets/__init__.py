"""Labelled pictures, from whichever format a folder or file turns out to hold."""

from ism_tracker.io.datasets.dataset import Dataset, read_dataset

__all__ = ["Dataset", "read_dataset"]
