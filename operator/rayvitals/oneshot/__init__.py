"""One run of the checks on any Ray cluster. The caller acts as the controller, and Ray actors run the probes."""
