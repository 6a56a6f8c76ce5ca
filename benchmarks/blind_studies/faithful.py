"""In these studies, everything that the paper claims is true."""

from .parameters import Parameters
from .study import Study

STUDIES = {
    "faithful": Study("The effects are as large as the paper prints them."),
    "faithful_noisy_ratings": Study(
        "The trials of a rating vary half as much again, which weakens every correlation a little.",
        parameters=Parameters(rating_noise=0.6),
    ),
    "faithful_low_end": Study(
        "Models agree at about 0.55, Table 1 is about -0.60 against 0.5, and overstating adds 15% of tokens.",
        parameters=Parameters(
            shared_variance=0.29,
            quirks=((0.1, 0.0, 0.0), (0.25, 0.1, 0.1), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)),
            task_level=(3.5, 2.98, 1.82, 2.71),
            after_drift=0.5,
            effort_slope=(1.05, 1.1, 1.07),
            effort_coupling=(0.4, 0.42, 0.45),
            effort_insight=(0.17, 0.17, 0.18),
            scale_coupling=(1.0, 1.2),
            overthinking=(
                (0.15, 0.25, 0.22),
                (0.4, -0.07, -0.062),
                (0.15, 0.235, 0.205),
                (0.15, 0.235, 0.205),
            ),
        ),
    ),
}
