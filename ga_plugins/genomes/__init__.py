"""Genome types: how genes are sampled, validated and decoded into solutions."""
