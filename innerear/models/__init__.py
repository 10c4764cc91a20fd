"""The model bundle's format, and the shipped bundle."""
