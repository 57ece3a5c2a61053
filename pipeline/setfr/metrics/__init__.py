"""Verification, identification, folds and intervals, as functions of arrays.

Throughout, a higher score means more alike, and a comparison with a failed template scores -inf:
it stays in every denominator and passes no threshold.
"""
