"""`make bench`. Each module's `run` prints its figures; none passes or fails."""
