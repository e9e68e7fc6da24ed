"""Running a study: its plan, search, scheduling, store and winner."""
