"""What would run and what ran, for people: `explain`, `profile` and pictures."""
