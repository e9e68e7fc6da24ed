"""The mathematics: allocators, model families, optimisers and the pack's training loop."""
