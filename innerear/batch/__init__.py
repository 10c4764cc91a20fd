"""Many scans: finding them, running them, and their summary table."""
