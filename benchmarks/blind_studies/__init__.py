"""This package simulates studies in which the paper's claims are known to be true or false.

A model designed the studies from the paper and the recorded outputs, without seeing how they are judged.
`python -m benchmarks.blind_studies DATA_FOLDER` compares the faithful ones with the paper and checks every label.
"""

from .catalogue import STUDIES, draw
from .study import Study

__all__ = ["STUDIES", "Study", "draw"]
