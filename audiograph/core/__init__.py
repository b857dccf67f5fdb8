"""What every layer shares, without torch: specs, options, events, errors, sources, sinks and the registry."""
