"""The SU2 driver that solves the built-in cylinder and transonic tables."""
