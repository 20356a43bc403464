"""One trainer for every trainable method, and the data that it is fed."""
