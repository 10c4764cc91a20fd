"""Finds both inner ears in a head CT and flags congenital malformations."""

__version__ = "0.1.0.dev0"
