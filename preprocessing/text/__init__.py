"""Splits text into tokens and windows, and describes each word."""
