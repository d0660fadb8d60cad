"""From the bytes of an image to the small array that a model reads."""
