"""From measurements to findings and a verdict."""
