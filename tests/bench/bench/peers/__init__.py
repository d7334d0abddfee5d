"""The policy engines that llmgov is measured beside. They answer the tool gate alone."""
