"""What every check builds on."""
