"""DNSResolvable and PeersReachable."""
