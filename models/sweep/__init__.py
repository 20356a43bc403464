"""`sweep`: reflections removed from a 360° panorama by finding them in its far side."""
