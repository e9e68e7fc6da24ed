"""A model's arithmetic as a list of simple steps, traced from its torch module. Every export is written from it."""
