"""Procedural heads: anatomy first, then a scanner that images it."""
