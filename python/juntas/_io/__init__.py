"""Versioned JSON files and the schemas of their fields."""
