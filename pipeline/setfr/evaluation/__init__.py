"""From pooled templates and a protocol to every reported number.

`protocol` says who is compared with whom, and `evaluator` runs the functions of `setfr.metrics` over it.
"""
