"""The weasel on whole books."""
