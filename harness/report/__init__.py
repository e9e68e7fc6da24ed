"""A finished study as Markdown and HTML, with figures. Every sentence is computed from its saved results."""
