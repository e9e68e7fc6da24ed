"""Metrics, ranking, comparisons, blending and calibration: arrays in, arrays out."""
