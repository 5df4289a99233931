"""The exact search: its options, its driver and its result."""
