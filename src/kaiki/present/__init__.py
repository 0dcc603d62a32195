"""Summaries, sentences, plots and reports, from plain results."""
