"""The result folder and the typed objects that mirror it."""
