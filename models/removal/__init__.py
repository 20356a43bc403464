"""`models remove`: a model, run on a user's own pictures."""
