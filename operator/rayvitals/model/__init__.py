"""The vocabulary that probes, judges and outputs share. No I/O."""
