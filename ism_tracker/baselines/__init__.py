"""The papers' methods, each behind the same protocol as the default that it is compared with."""
