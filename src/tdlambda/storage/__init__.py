"""The checkpoint file, and the migration of earlier formats."""
