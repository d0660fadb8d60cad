"""What can be odd about an image of ink. A model declines those that its training images did not show."""

SCENE = "scene"  # there is no plain ground
SEVERAL = "several"  # marks
WIDE = "wide"  # it may be several marks that touch
