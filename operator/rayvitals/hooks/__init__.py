"""What the chart's hooks run."""
