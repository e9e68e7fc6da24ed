"""The phases of a study, and its store. phases.py is the place to start reading."""
