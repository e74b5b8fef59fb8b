"""Mail that is held back as spam, and the ways out of the quarantine.

A release and a digest carry a pass that keeps our own servers from judging them.
"""
