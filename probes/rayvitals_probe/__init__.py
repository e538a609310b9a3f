"""The probe, which runs in a Ray pod. It reports facts and judges nothing. Standard library of Python 3.9 only."""
