# It has to be watching before any fork, and so before its first use.
from oxcart.data import forks  # noqa: F401
