"""A search over settings, apart from where it runs: its space, its trials, and their record."""
