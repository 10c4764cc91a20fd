"""A result for people to read: the report and the terminal's summary."""
