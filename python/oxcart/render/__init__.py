"""Text, pages, pictures and exports: functions of a tree and its schema."""
