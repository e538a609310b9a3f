"""Finds the Ray container, and reads it."""
