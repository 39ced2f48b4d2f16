"""A policy that infers its task as it acts."""

from typing import Any

import numpy as np

from meta_mb.core import EnvSpec, Params, Trajectories, UserError
from meta_mb.core.arrays import Array, take
from meta_mb.core.contents import PolicyDescription
from meta_mb.core.settings import PolicySettings
from meta_mb.networks.context import CONTEXT, ContextEncoder, side_by_side
from meta_mb.networks.network import STOCK, Networks
from meta_mb.policies.feedforward import GaussianMLPPolicy
from meta_mb.policies.policy import Acted, Policy, SteppingPolicy


class ContextPolicy(SteppingPolicy):
    """Adds each transition to its evidence, and hands the code to an `inner` policy or planner.

    Its recurrent state is the evidence; the last observation and action; their reward, and 1 once
    that is known; and the inner policy's own state.
    """

    kind = "context"

    def __init__(self, inner: Policy, encoder: ContextEncoder) -> None:
        super().__init__(spec := inner.spec)
        self.inner, self.encoder, self.networks = inner, encoder, inner.networks
        self.plans, self.stochastic = inner.plans, inner.stochastic
        self.settings, self.model = getattr(inner, "settings", None), getattr(inner, "model", None)
        evidence = 2 * encoder.members * encoder.size
        self._edges = np.cumsum([evidence, spec.observation_size, spec.action_size, 1, 1]).tolist()

    @classmethod
    def gaussian(
        cls, encoder: ContextEncoder, settings: PolicySettings, networks: Networks = STOCK
    ) -> "ContextPolicy":
        """Around an MLP that takes the observation and the code."""
        if settings.cell != "none":
            raise UserError("this method's policy remembers by itself; set policy.cell to none")
        size = encoder.members * encoder.size
        return cls(GaussianMLPPolicy(encoder.spec, settings, networks, size), encoder)

    @classmethod
    def from_sections(cls, spec: EnvSpec, sections: dict[str, Any], networks: Networks) -> Policy:
        encoder = ContextEncoder.from_json(spec, sections["encoder"])
        return cls.gaussian(encoder, PolicySettings().merged(sections["policy"]), networks)

    def sections(self) -> dict[str, Any]:
        return self.inner.sections() | {"encoder": self.encoder.to_json()}

    def description(self) -> PolicyDescription | None:
        return self.inner.description() if self.plans else super().description()

    def init(self, rng: np.random.Generator) -> Params:
        return self.inner.init(rng) | ({} if self.plans else self.first_encoder(rng))

    def first_encoder(self, rng: np.random.Generator) -> Params:
        members = [self.encoder.init(rng) for _ in range(self.encoder.members)]
        return {name: np.stack([x[name] for x in members]) for name in members[0]}

    def first_state(self, params: Params, obs: Array, xp: Any = np) -> Array:
        blank = np.zeros_like(obs[..., :1], np.float32)
        evidence = params["context_evidence"]
        evidence = evidence.reshape(*evidence.shape[:-2], 1, -1)
        rest = np.zeros(self._edges[-1] - self._edges[0], np.float32)
        own = [] if (state := self.inner.first_state(params, obs)) is None else [state]
        return np.concatenate([blank + evidence, blank + rest, *own], axis=-1)

    def with_reward(self, state: Array, rewards: Array) -> Array:
        before, after = state[..., : self._edges[2]], state[..., self._edges[4] :]
        parts = before, rewards[..., None], np.ones_like(rewards[..., None]), after
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def next_episode(self, params: Params, obs: Array, state: Array) -> Array:
        edge = self._edges[0]
        return np.concatenate([state[..., :edge], self.first_state(params, obs)[..., edge:]], -1)

    def after_episodes(self, params: Params, batch: Trajectories) -> Params:
        encoder, known = self.encoder, []
        steps = encoder.transitions_in(batch.to_tree())
        for task, valid in enumerate(batch.valid):
            own, count = take(params, task), valid.sum()
            weights = encoder.retention ** np.arange(count, -1, -1, dtype=np.float32)
            new = weights[1:] @ encoder.evidence(own, steps[task][valid][None])
            known.append(weights[0] * own["context_evidence"] + new)
        return params | {"context_evidence": np.stack(known)}

    def step_rows(self, params: Params, obs: Array, state: Array, noise: Array) -> Acted:
        encoder, spec = self.encoder, self.spec
        evidence, last_obs, last_action, reward, is_known, own = np.split(state, self._edges, -1)
        transition = encoder.transitions(last_obs, last_action, reward[:, 0], obs)
        new = side_by_side(encoder.evidence(params, transition[None]))
        evidence = np.where(is_known > 0, encoder.retention * evidence + new, evidence)
        by_member = np.reshape(evidence, (-1, encoder.members, 2 * encoder.size))
        code, own = self._code(by_member, own, noise)
        actions, extras, inner_state = self.inner.step(
            params, np.concatenate([obs, code], -1), own, noise[:, : spec.action_width]
        )
        unknown = np.zeros_like(reward)
        parts = (
            evidence,
            obs,
            actions,
            unknown,
            unknown,
            own if inner_state is None else inner_state,
        )
        return actions, extras | {CONTEXT: code}, np.concatenate(parts, -1, dtype=np.float32)

    def _code(self, evidence: Array, own: Array, noise: Array) -> tuple[Array, Array]:
        """The code to act on, from `[row, member, size]` evidence, and the rest of the state."""
        size = self.encoder.members * self.encoder.size
        return np.reshape(self.encoder.code(evidence), (-1, size)), own
