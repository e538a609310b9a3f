"""The declared data and shared paths."""
