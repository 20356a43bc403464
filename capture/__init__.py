"""The I/B/T protocol, its cameras and its terminal interfaces."""
