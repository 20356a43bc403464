"""The Textual interfaces: a thin layer over `Session` and `Store`."""

import logging

# It would print a traceback in every terminal that does not tell its size in pixels.
logging.getLogger("textual_image").addHandler(logging.NullHandler())
