"""From any table to levels, weights and a target."""
