"""The estimators and the native steps. Importing them needs NumPy and threadpoolctl only."""
