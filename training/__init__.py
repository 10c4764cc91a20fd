"""Trains, calibrates and measures InnerEar's models."""
