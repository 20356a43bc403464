"""Synthetic blends and glass panoramas."""
