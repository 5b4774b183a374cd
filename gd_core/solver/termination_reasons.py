"""The reasons for which a run ends. Each message completes a sentence such as "Run 1 stalled: …"."""

from gd_core.solver.runs import TerminationReason

CONVERGED = TerminationReason("converged", "it reached a local minimum")
UNFINISHED = TerminationReason(
    "unfinished", "it reached the step limit before a minimum, and needs more steps"
)
OSCILLATING = TerminationReason("unfinished", "it still overshoots the minimum in alternating directions")
BATCH_NOISE = TerminationReason(
    "unfinished", "it reached the step limit before a minimum, and mini-batches make its steps noisy"
)
NEGATIVE_CURVATURE = TerminationReason(
    "unfinished", "the curvature is negative here, so Newton's step points to a saddle or a maximum"
)
PRUNED = TerminationReason(
    "unfinished", "it was stopped, since a sample of the rows showed a far lower minimum"
)
PLATEAU = TerminationReason("stalled", "it is on a plateau, where the gradient is too small to follow")
STAGNATED = TerminationReason(
    "stalled", "its loss has almost stopped decreasing, though the gradient is not zero"
)
NONSMOOTH_POINT = TerminationReason(
    "stalled", "it stopped near a non-differentiable point, and no minimum was confirmed there"
)
SADDLE = TerminationReason("stalled", "it is on a saddle or a maximum, where the gradient is zero")
SEPARATED = TerminationReason("stalled", "the loss has no minimum: a steeper curve always fits better")
RANK_LOSS = TerminationReason(
    "stalled", "rounding error hides the gradient in some directions, so no minimum was confirmed"
)
DOMAIN_BOUNDARY = TerminationReason("stalled", "it stopped at the edge of the formula's domain")
RATE_DECAYED = TerminationReason("stalled", "the learning rate decayed before it reached a minimum")
DIVERGED = TerminationReason("diverged", "each step overshoots the minimum by more than the last")
OUTSIDE_DOMAIN = TerminationReason("diverged", "a step left the formula's domain")
UNBOUNDED = TerminationReason("diverged", "it decreases without bound, so the function has no minimum")
