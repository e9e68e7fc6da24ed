"""A finished study as Markdown with figures. Every sentence is computed from its results."""
