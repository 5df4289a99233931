"""The suites of speed.py, one per module, and the code that times them."""
