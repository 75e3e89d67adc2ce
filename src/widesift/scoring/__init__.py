"""Penalised optimal scoring: the scores, the solver and the classification rule.

Equation numbers and lemmas are those of "Prediction and estimation consistency of sparse multi-class
penalized optimal scoring". Inside the solver, `shift` is nα and U is XᵀR / nα.
"""
