"""Validated settings, one module for each section of conf/params.yaml."""
