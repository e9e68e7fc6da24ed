"""Figures of a saved model, and the look that a report's figures share with them."""
