"""The thesis's network: a student that separates the layers, and teachers that guide it."""
