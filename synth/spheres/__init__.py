"""`synth 360`: panes of glass put into panoramas."""
