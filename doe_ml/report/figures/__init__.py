"""An analysis as drawings. Each module makes the figures of one kind, where they apply."""
