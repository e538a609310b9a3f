"""Finds what is wrong with a Ray cluster's environment, and names it."""
