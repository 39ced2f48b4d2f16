"""Deciding when there is enough real data to fit a model, and when the first one may act."""

from collections.abc import Sequence

from meta_mb.core import Trajectories

_SHORT_EPISODE, _SHORT_STEPS = 3, 20  # episodes shorter than the first are fitted so many steps on
_WIDE = 400  # inputs; Humanoid has 393
_USELESS_ERROR = 0.9  # predicting the mean change gives 1
_MOST_STEPS_PER_INPUT = 8


class ModelWarmUp:
    """Holds back the data of very short episodes, and the first models of a wide task.

    A wide model is first fitted to as many steps as it has inputs. While it predicts held-out steps
    hardly better than their mean does, it is not published, and waits for twice the data. That has
    a limit, since no data helps where the changes are mostly noise.

    Attributes:
        wanted: The real steps that the next fit needs in all; 0 once a model may act.
    """

    def __init__(self) -> None:
        self.wanted, self._news = 1, ""

    def is_enough(self, stored: int, waiting: Sequence[Trajectories]) -> bool:
        """Whether to fit, given the number of steps that earlier fits took, and the new batches."""
        inputs = waiting[0].observations.shape[-1] + waiting[0].actions.shape[-1]
        steps = sum(int(batch.valid.sum()) for batch in waiting)
        if inputs <= _WIDE:
            self.wanted = 0
        elif 0 < self.wanted < inputs:
            self.wanted = inputs
            if stored + steps < self.wanted:
                self._news = (
                    f"{stored + steps} real steps are too few for a model with {inputs} "
                    f"inputs. Gathering {self.wanted} before it is fitted and used"
                )
        are_short = steps < _SHORT_EPISODE * sum(batch.episode_count() for batch in waiting)
        return stored + steps >= self.wanted and not (are_short and steps < _SHORT_STEPS)

    def may_act(self, error: float, steps: int, inputs: int, is_fit_over: bool) -> bool:
        """Whether to publish a model with this hold-out error, which was fitted to `steps`."""
        if self.wanted and error < _USELESS_ERROR:
            self.wanted = 0
            self._news = f"The model is used from now on: its hold-out error is {error:.2f}"
        elif self.wanted and is_fit_over:
            self._news = (
                f"After {steps} real steps the model predicts hardly better than the mean change "
                f"(hold-out error {error:.2f}). "
            )
            if steps < (most := _MOST_STEPS_PER_INPUT * inputs):
                self.wanted = min(2 * steps, most)
                self._news += f"Gathering {self.wanted} before it is fitted again and used"
            else:
                self.wanted = 0
                self._news += "It is used all the same; try fewer observations, or ppo or sac"
        return not self.wanted

    def take_news(self) -> str:
        """What the user has not yet been told."""
        news, self._news = self._news, ""
        return news
