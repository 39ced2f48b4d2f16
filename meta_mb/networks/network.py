"""What a network is, and handing a method networks of one's own."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, Protocol

import numpy as np

from meta_mb.core import EnvSpec, Params, UserError
from meta_mb.core.arrays import Array, take
from meta_mb.core.errors import describe
from meta_mb.networks.image_encoder import Form, ImageEncoder
from meta_mb.networks.mlp import MLP


class Network(Protocol):
    """A function of explicit parameters. `xp` is NumPy, or `meta_mb.ops.xp` in compiled code."""

    def init(self, rng: np.random.Generator) -> Params:
        """New weights, by name."""

    def apply(self, params: Params, x: Array, xp: Any) -> Array:
        """From `[row, input]` to `[row, output]`."""


class Module(Protocol):
    """A network as components hold it: in a dict that others share, with any leading axes."""

    @property
    def names(self) -> list[str]: ...
    def init(self, rng: np.random.Generator, output_scale: float = 1.0) -> Params: ...
    def apply(self, params: Params, x: Array, xp: Any = np) -> Array: ...
    def hidden(self, params: Params, x: Array, xp: Any = np) -> Array: ...
    def rescaled(self, params: Params, new: Params) -> Params: ...


NetworkFactory = Callable[[int, int], Network]
"""From the sizes of its input and its output to a network."""

ROLES = ("policy", "value", "model", "discriminator", "encoder")


@dataclass(frozen=True)
class Networks:
    """Networks of the user's own, by role. A role that is left out gets an MLP from the settings.

    Attributes:
        policy: Gives the action distribution's parameters.
        value: A value function or a critic.
        model: A member of the dynamics ensemble, or a latent model's dynamics.
        encoder: From the environment's spec to a network that turns a standardised observation
            into any number of features. Each network that reads observations gets one of its own.
        image_form: That of the stock image encoder, which stands in where there is no `encoder`.
        used: The roles that components have asked for.
    """

    policy: NetworkFactory | None = None
    value: NetworkFactory | None = None
    model: NetworkFactory | None = None
    discriminator: NetworkFactory | None = None
    encoder: Callable[[EnvSpec], Network] | None = None
    image_form: Form | Literal["none"] = "none"
    used: set[str] = field(default_factory=set, compare=False, repr=False)

    def __post_init__(self) -> None:
        for role in self.given():
            if not callable(getattr(self, role)):
                takes = "the environment's spec" if role == "encoder" else "(inputs, outputs)"
                raise UserError(f"{role} must be a function from {takes} to a new network")

    def build(self, role: str | None, default: MLP, spec: EnvSpec | None = None) -> Module:
        """The network for a role, with the default's inputs and outputs.

        Given a `spec`, the inputs begin with an observation, which goes through the encoder.
        """
        inputs, *_, outputs = default.sizes
        if spec and (encoder := self.build_encoder(spec, default.prefix)):
            sizes = (inputs - spec.observation_size + encoder.outputs, *default.sizes[1:])
            return _Encoded(encoder, self.build(role, dataclasses.replace(default, sizes=sizes)))
        if role is None or (factory := getattr(self, role)) is None:
            return default
        self.used.add(role)
        return OwnNetwork(role, partial(factory, inputs, outputs), default.prefix, inputs, outputs)

    def build_encoder(self, spec: EnvSpec, prefix: str = "") -> "OwnNetwork | None":
        if self.encoder is None and spec.images and self.image_form != "none":
            stock = partial(ImageEncoder, self.image_form, spec)
            stock()  # so that its own refusal is not taken for a user's fault
            return OwnNetwork("encoder", stock, prefix, spec.observation_size)
        if self.encoder is None:
            return None
        self.used.add("encoder")
        return OwnNetwork("encoder", partial(self.encoder, spec), prefix, spec.observation_size)

    def seeing(self, settings: object) -> "Networks":
        """With the image encoder that a section `policy` names, if it names one."""
        return dataclasses.replace(self, image_form=getattr(settings, "encoder", "none"))

    def given(self, *roles: str) -> tuple[str, ...]:
        """Which of these roles, or of all, have a network."""
        return tuple(role for role in roles or ROLES if getattr(self, role))

    def by_role(self) -> dict[str, object]:
        """As a run's record names them."""
        return {f"{role}_network": getattr(self, role) for role in self.given()}

    def check_used(self) -> None:
        if unused := [role for role in self.given() if role not in self.used]:
            raise UserError(f"with these settings, this method has no {unused[0]} network")


STOCK = Networks()


def checked_networks(networks: object) -> Networks:
    if not isinstance(networks, Networks):
        raise UserError(f"networks must be a meta_mb.Networks, not a {type(networks).__name__}")
    return networks


class OwnNetwork:
    """Makes a `Module` of a user's `Network`, which sees only its own weights and plain rows."""

    def __init__(
        self,
        role: str,
        build: Callable[[], Network],
        prefix: str,
        inputs: int,
        outputs: int | None = None,
    ) -> None:
        self._prefix, self.inputs = f"{role}.{prefix}", inputs
        try:
            self._network = build()
            weights = self._network.init(np.random.default_rng(0))
            shape = self._network.apply(weights, np.zeros((3, inputs), np.float32), np).shape
            self._ranks = {name: np.ndim(x) for name, x in weights.items()}
        except Exception as error:
            raise UserError(
                f"the {role} network must have init(rng) and apply(params, x, xp), and take rows "
                f"of {inputs} numbers, but it raised {describe(error)}"
            ) from error
        if len(shape) != 2 or shape != (3, outputs or shape[1]):
            raise UserError(
                f"the {role} network gave shape {shape} for 3 rows, "
                f"not (3, {outputs or 'features'})"
            )
        self.outputs: int = shape[1]
        self.names = [self._prefix + name.replace("/", ".") for name in self._ranks]

    def init(self, rng: np.random.Generator, output_scale: float = 1.0) -> Params:
        weights = self._network.init(rng)
        return {x: np.float32(weights[own]) for x, own in zip(self.names, self._ranks, strict=True)}

    def apply(self, params: Params, x: Array, xp: Any = np) -> Array:
        own = {name: params[x] for x, name in zip(self.names, self._ranks, strict=True)}
        if any(len(own[name].shape) > rank for name, rank in self._ranks.items()):
            rows = [self._network.apply(take(own, i), x[i], xp) for i in range(x.shape[0])]
            return xp.stack(rows)  # a task or a member at a time
        y = self._network.apply(own, xp.reshape(x, [-1, self.inputs]), xp)
        return xp.reshape(y, [*x.shape[:-1], self.outputs])

    def hidden(self, params: Params, x: Array, xp: Any = np) -> Array:
        """Its layers are its own business, so a value head reads what it reads."""
        return x

    def rescaled(self, params: Params, new: Params) -> Params:
        """Nothing in it can be corrected, so it keeps the scaling that it learned with."""
        return params


class _Encoded:
    """A network behind an encoder of the observation with which its inputs begin."""

    def __init__(self, encoder: OwnNetwork, network: Module) -> None:
        self._encoder, self._network, self.rescaled = encoder, network, encoder.rescaled
        self.names = encoder.names + network.names

    def init(self, rng: np.random.Generator, output_scale: float = 1.0) -> Params:
        return self._encoder.init(rng) | self._network.init(rng, output_scale)

    def apply(self, params: Params, x: Array, xp: Any = np) -> Array:
        return self._network.apply(params, self._features(params, x, xp), xp)

    def hidden(self, params: Params, x: Array, xp: Any = np) -> Array:
        return self._network.hidden(params, self._features(params, x, xp), xp)

    def _features(self, params: Params, x: Array, xp: Any) -> Array:
        size = self._encoder.inputs
        return xp.concat([self._encoder.apply(params, x[..., :size], xp), x[..., size:]], axis=-1)
