"""The ways in over a network, and the processes that serve them."""
