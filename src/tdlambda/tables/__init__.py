"""Reading logs, as they were exported, into times and numbers. It knows nothing of learning."""
