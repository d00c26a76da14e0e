"""The data model: problems, fitness, scores, fronts, run state and results."""
