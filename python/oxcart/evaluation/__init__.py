"""How a model does on rows whose outcomes are known: its scores, and a summary of each leaf."""

from oxcart.evaluation.scorers import Scores
from oxcart.evaluation.tally import Tally

__all__ = ["Scores", "Tally"]
