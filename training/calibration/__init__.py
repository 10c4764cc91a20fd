"""From trained networks to a bundle with a normal range and measured accuracy."""
