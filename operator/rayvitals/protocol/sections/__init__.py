"""The parts of a report and of a plan, one file for each kind of check. The rules in `report` hold for all."""
