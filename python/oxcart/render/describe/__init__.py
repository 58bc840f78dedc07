"""A tree in words: conditions, rules, explanations, text, DOT and HTML."""
