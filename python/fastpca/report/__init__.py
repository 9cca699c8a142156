"""Plots, summaries and the HTML report of an analysis."""
