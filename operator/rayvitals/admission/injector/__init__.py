"""Decides how a Ray pod gets the probe, if it can safely have it. Pure: a pod in, a JSON patch out."""
