"""Files that outlive a run: the result folder, markups, corrections and training cases."""
