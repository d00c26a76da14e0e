"""Setting up and running a comparison."""
