"""Hook specifications, and the discovery, validation, loading and fingerprinting of plugins."""
