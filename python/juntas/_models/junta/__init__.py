"""The estimators that keep the best k columns."""
