"""Training and evaluating graphs."""
