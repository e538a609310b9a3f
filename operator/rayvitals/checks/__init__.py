"""The checks. Each has a judge: a pure function from a cluster's state to findings."""
