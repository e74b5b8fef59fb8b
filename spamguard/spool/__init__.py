"""The spool: copies that we have acknowledged and the next hop has not yet taken. Users know them as held."""
