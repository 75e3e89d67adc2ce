"""What is learnt from training rows around the solver: labels, screen, coding, imputation and scale."""
