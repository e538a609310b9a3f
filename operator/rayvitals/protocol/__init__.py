"""What a probe and the controller send each other. No I/O."""
