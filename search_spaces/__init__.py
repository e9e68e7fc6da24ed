"""One YAML file a study, and the typed schema that reads them."""
