"""The detector, tracker and grades of Clark's thesis (2005)."""
