"""Workbooks. calamine reads the values, and a survey of each sheet adds what it does not tell."""
