"""Fixtures and servers that only the tests use."""
