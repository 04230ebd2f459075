"""Training the `deep` front end. Only this package imports PyTorch."""

import os

# PyTorch's threads would spin as they wait for each other. On a busy machine, as a robot's is, that
# made teaching several times as slow as on one thread. OpenMP reads this when it is first loaded.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
