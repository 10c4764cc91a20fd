"""What any part may need: geometry, errors, progress, files and worker processes."""
