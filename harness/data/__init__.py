"""From a source to checked rows, splits and scores."""
