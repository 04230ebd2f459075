"""The page for seeing, teaching and correcting, and its server."""
