"""`lite`: a small network that looks at a picture small, and corrects it at full size."""
