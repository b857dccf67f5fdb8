"""From YAML to validated, built nodes; and model folders."""
