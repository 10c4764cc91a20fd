"""The types of a result, a finding and a correction."""
