"""Labelled scans on disk, their checks, and their split by patient."""
