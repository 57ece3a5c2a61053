"""The pipeline around `setfr`. Only the command line is public.

The stages, in order: `index`, `detect`, `align`, `extract`, `train`, `aggregate`, `evaluate`, `report`.
Imports go one way: `cli` → the stages → `engine` → `settings` → `storage` → `setfr`.
"""
