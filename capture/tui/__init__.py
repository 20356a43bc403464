"""The Textual interfaces: a thin layer over `Session` and `Store`."""
