"""A module or a folder for each check, under the same name as in the operator."""
