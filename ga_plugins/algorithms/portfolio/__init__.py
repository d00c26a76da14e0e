"""`auto`, and the optimizers among which it divides the budget."""
