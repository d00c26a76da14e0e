"""Report sections, tables, figures and exports of comparisons and tunings."""
