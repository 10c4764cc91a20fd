"""The training loop, and one trainer for each kind of network."""
