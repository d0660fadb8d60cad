"""Training a photo model: heads on frozen backbones, chosen and scored by cross-validation."""
