"""Recognition by SIFT words with an NCA metric."""
