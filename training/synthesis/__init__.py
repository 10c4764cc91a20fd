"""The scans that the models see: simulated ones, and altered copies of real ones."""
