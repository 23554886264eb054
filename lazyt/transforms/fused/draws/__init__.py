"""Random numbers in captured code: NumPy's own values, with the generator left as NumPy would leave it."""
