"""Chi-square screening: the statistic, and where to cut the ranking."""
