"""The bundled problems. They use only the public API, as any plugin does."""
