"""Measures llmgov beside its peers, and beside itself with more data."""
