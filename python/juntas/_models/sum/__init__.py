"""Sums of small tables."""
