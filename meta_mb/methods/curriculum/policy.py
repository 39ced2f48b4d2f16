"""The policy of a curriculum, and of its student."""

from typing import Any

import numpy as np

from meta_mb.core import EnvSpec, Params
from meta_mb.core.arrays import Array
from meta_mb.core.images import Image
from meta_mb.core.layout import parts
from meta_mb.core.settings import PolicySettings
from meta_mb.methods.curriculum.config import CurriculumSettings, EncoderSettings
from meta_mb.methods.curriculum.grid_encoder import GridEncoder
from meta_mb.networks.cells import Cell
from meta_mb.networks.mlp import MLP, stop_gradient
from meta_mb.networks.network import STOCK, Networks
from meta_mb.networks.transforms import symlog
from meta_mb.policies import Policy
from meta_mb.policies.recurrent import RecurrentPolicy


class AdvisedPolicy(RecurrentPolicy):
    """A recurrent policy on what `Advised` gives. A `grid` and a `mission` get an encoder.

    A reward predictor has a GRU of its own. It reads the observation and the last action, and
    its prediction of the last reward takes that reward's place. Its error alone trains it.

    Attributes:
        advice: Where the advice lies in an observation.
    """

    kind = "advised"

    def __init__(
        self,
        spec: EnvSpec,
        settings: PolicySettings,
        encoder: EncoderSettings,
        networks: Networks = STOCK,
    ) -> None:
        super().__init__(spec, settings, networks, encoder.size)
        self.encoder, places = encoder, parts(spec.layout or {})
        (whole, layout), self.advice = places["observation"], places["advice"][0]
        self._action, self._reward = places["last_action"][0], places["last_reward"][0]
        inner, self._plain, self._grids = parts(layout), [whole], None
        if all("symbols" in inner.get(key, ({}, {}))[1] for key in ("grid", "mission")):
            (self._grid, grid), (self._mission, mission) = inner.pop("grid"), inner.pop("mission")
            self._grids = GridEncoder(grid, mission, encoder.cell_features, encoder.cell_outputs)
            self._plain = [place for place, _ in inner.values()]
        seen = sum(x.stop - x.start for x in (*self._plain, self._action))
        seen += self._grids.size if self._grids else 0
        inputs = seen + 1 + self.advice.stop - self.advice.start
        self._joint = MLP((inputs, encoder.size), "relu", "input_")
        self._parts: list[MLP | Cell] = [self._joint]
        self._parts += self._grids.networks if self._grids else ()
        self._predicts = encoder.reward_input == "predicted"
        if self._predicts:
            self._predictor_cell = Cell("gru", seen, encoder.predictor_size, "predictor_")
            self._predictor_head = MLP((encoder.predictor_size, 1), "relu", "predictor_")
            self._parts += self._predictor_cell, self._predictor_head

    @property
    def images(self) -> list[Image]:
        return []

    def sections(self) -> dict[str, Any]:
        return super().sections() | {"encoder": self.encoder.to_json()}

    @classmethod
    def from_sections(cls, spec: EnvSpec, sections: dict[str, Any], networks: Networks) -> Policy:
        own = CurriculumSettings().merged(sections)
        return cls(spec, own.policy, own.encoder, networks)

    def init(self, rng: np.random.Generator) -> Params:
        params = super().init(rng)
        for part in self._parts:
            params |= part.init(rng)
        size = self._cell.state_size + self._predicts * self.encoder.predictor_size
        return params | {"first_state": np.zeros(size, np.float32)}

    def trainable(self, params: Params) -> Params:
        own = {name: params[name] for part in self._parts for name in part.names}
        return super().trainable(params) | own

    def remember(
        self, params: Params, obs: Array, state: Array | None, xp: Any = np
    ) -> tuple[Array, Array]:
        """With a predictor, its prediction follows the features."""
        state = self.first_state(params, obs, xp) if state is None else state
        seen, size = self._seen(params, obs, xp), self._cell.state_size
        reward = symlog(obs[..., self._reward], xp) * (self.encoder.reward_input == "real")
        if self._predicts:
            hidden = self._predictor_cell.apply(
                params, stop_gradient(seen, xp), state[..., size:], xp
            )
            reward = stop_gradient(predicted := self._predictor_head.apply(params, hidden, xp), xp)
        gain = seen.shape[-1] ** 0.5 / 4 if self._grids else 1  # lest a grid drown the advice out
        inputs = xp.concat([seen, reward, gain * obs[..., self.advice]], axis=-1)
        inputs = xp.maximum(self._joint.apply(params, inputs, xp), 0.0)
        state = self._cell.apply(params, inputs, state[..., :size], xp)
        features = state[..., : self._cell.size]
        if self._predicts:
            return xp.concat([features, predicted], axis=-1), xp.concat([state, hidden], axis=-1)
        return features, state

    def own_loss(self, obs: Array, features: Array, xp: Any = np) -> Array | None:
        if not self._predicts:
            return None
        return xp.square(features[..., -1] - symlog(obs[..., self._reward.start], xp))

    def _seen(self, params: Params, obs: Array, xp: Any) -> Array:
        scaled = self.scaled(params, obs, xp)
        seen = [*(scaled[..., place] for place in self._plain), obs[..., self._action]]
        if self._grids:
            seen.append(self._grids(params, obs[..., self._grid], obs[..., self._mission], xp))
        return xp.concat(seen, axis=-1)
