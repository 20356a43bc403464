"""Samples, the capture store, and the datasets built from them."""
