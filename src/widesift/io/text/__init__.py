"""From bytes to rows of cells, and back."""
