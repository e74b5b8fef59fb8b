"""The ways into and out of the quarantine.

In:   intake, for the relay and the milter.
Out:  release and digest, which send through the courier. Its passes keep our own doors from judging them.
End:  deletion, by hand or by expiry. history records how each copy left.
"""
