"""Runs rayvitals and Ray clusters, in the sandbox or on loopback, for the tests, the benchmarks and the demo."""
