"""One run of the checks on any Ray cluster. The caller plays the controller, and actors carry the probe."""
