"""One judge for each condition: a pure function from a cluster's state to findings."""
