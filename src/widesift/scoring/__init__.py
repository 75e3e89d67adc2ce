"""Penalised optimal scoring. Start at `objective.py`, and then `path.py`.

Equation numbers and lemmas are those of "Prediction and estimation consistency of sparse multi-class
penalized optimal scoring".
"""
