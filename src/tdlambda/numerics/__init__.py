"""Small numerical routines for compiled code."""
