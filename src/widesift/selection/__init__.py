"""Folds, tuning, calibration and assessment."""
