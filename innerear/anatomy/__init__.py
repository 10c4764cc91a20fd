"""Calipers and standard planes on a segmented ear. It needs no torch, so that Slicer can call it."""
