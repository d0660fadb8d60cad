"""Training an ink model: a network on fresh distortions, scored on held-out images."""
