"""Where a rule's state lives. The three stores hold the same vectors at different costs.

A store numbers its vectors: the weights, the other per-weight vectors, the traces, and then any scratch.
"""
