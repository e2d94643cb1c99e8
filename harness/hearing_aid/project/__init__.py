"""What a lab writes: config, scenarios, fittings and limits, with their readers."""
