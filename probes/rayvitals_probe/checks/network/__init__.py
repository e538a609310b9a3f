"""Names, peers and endpoints."""
