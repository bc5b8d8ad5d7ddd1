"""A study file, its plan, its jobs, and their records and tables."""
