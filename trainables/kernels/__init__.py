"""Faster routes through a pack's steps, each tested against the plain one."""
