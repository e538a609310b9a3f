"""The controller: it watches the API, receives reports, runs the checks, and writes conditions."""
