"""The `rayvitals` command."""
