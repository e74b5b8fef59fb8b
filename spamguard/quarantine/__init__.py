"""Mail that is held back as spam, and the ways out of the quarantine.

A release and a digest are sent by the courier, with a pass that keeps our own servers from judging them.
"""
