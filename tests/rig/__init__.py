"""Runs rayvitals and Ray clusters in a sandbox or on loopback, for the tests and the demo."""
