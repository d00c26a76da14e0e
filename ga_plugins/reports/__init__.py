"""HTML pages, figures and text exports of runs and comparisons."""
