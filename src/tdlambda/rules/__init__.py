"""From an update rule, as it is written, to the operations of a store.

`m`, `t` and every vector exist only while a rule is being compiled. That is why each use of them can be checked, and
why lines can be merged into one pass.
"""
