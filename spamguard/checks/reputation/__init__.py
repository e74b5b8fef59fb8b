"""What this site has seen of correspondents and of the hosts that links lead to."""
