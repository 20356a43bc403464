"""`zeroshot`: Han and Sim's method, which fits its networks to one 360° panorama."""
