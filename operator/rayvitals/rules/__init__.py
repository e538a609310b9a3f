"""What is wrong with a spec. One set of pure rules serves the webhook, the SpecValid condition and `rayvitals lint`."""
