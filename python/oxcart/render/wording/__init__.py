"""A tree in words: numbers, conditions, rules, explanations and tables for a terminal."""
