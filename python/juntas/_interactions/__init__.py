"""The input, driver and result of the interaction test. The core computes the statistics."""
