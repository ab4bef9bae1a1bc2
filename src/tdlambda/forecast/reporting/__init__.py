"""The page that `tdlambda predict --report` writes."""
