"""Readers that turn each file layout into the same checked tables."""
