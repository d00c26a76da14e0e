"""The run loops, which own the budget, the stop rules, the observers and the checkpoints."""
