"""Polynomials in the columns of a table: their bases, fits and spectra."""
