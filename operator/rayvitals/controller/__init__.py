"""The controller: it watches, takes reports, judges, and tells."""
