"""What every other package speaks in: samples, fits, methods, layouts, settings and errors."""
