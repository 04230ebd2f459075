"""Training the `deep` front end. Only this package imports PyTorch."""
