"""Head pose and the boxes around each ear."""
