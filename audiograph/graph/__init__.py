"""The node contract, and the plan that runs connected nodes in step."""
