"""The YAML configuration: its schema, its errors, and taking up changes."""
