"""The types that every layer speaks. They know of NumPy and nothing else."""
