"""The ways to blend two photos. A new one is a file here and a line in `mix.RECIPES`."""
