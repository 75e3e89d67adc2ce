"""The ways to minimise the objective on a few columns, and the choice among them."""
