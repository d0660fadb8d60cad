"""Stored models: their format, where they live, and running them."""
