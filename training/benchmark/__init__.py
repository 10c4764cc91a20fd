"""Times InnerEar beside the papers' configuration."""
