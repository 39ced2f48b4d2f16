"""What the toolkit needs to know of a method, without loading its trainer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from meta_mb.core.errors import UserError
from meta_mb.core.imports import import_object, import_tensorflow
from meta_mb.core.settings import EnsembleRunSettings, RunSettings
from meta_mb.core.settings.presets import Presets, preset_by_size
from meta_mb.core.spec import ActionKind, EnvSpec


@dataclass(frozen=True)
class Recommendation:
    """Why to start with a method. Of those that can run and apply, the highest priority wins."""

    priority: int
    reason: str
    applies: Callable[[EnvSpec], bool] = field(default=lambda spec: True)


@dataclass(frozen=True)
class Method:
    """A method that `train` can run. Shared code asks it, and knows no method by name.

    Attributes:
        summary: One line for `meta-mb list`.
        trainer: The `Trainer` subclass or, so that listing methods loads no TensorFlow, its
            `module:name`.
        settings: The class of its hyperparameters. That also says how much memory they need.
        presets: Named changes to those settings' defaults. The preset `default` changes nothing.
        name: Of one of ours. Another package's is that of its entry point.
        choose_preset: Names the preset that suits an environment, given its spec and its id.
        actions: The kinds of action space that it takes.
        executors: Where its stages can run.
        images: Whether it takes observations with images. By default, unless it fits an ensemble.
        offline: Whether it can learn from stored data alone.
        policies: Its own `Policy` classes as `module:name`, by the `kind` that snapshots record.
        needs: What a user must bring besides an environment, for `check-env` to say.
        recommendation: When `check-env` advises it, and a run that names no method takes it.
    """

    summary: str
    trainer: str | type
    settings: type[RunSettings]
    presets: Presets = field(default_factory=dict)
    name: str = ""
    choose_preset: Callable[[EnvSpec, str | None], str] = preset_by_size
    actions: tuple[ActionKind, ...] = ("bounded", "unbounded", "discrete", "multi-discrete")
    executors: tuple[str, ...] = ("inline", "processes", "ray")
    policies: Mapping[str, str] = field(default_factory=dict)
    needs: str = ""
    recommendation: Recommendation | None = None
    offline: bool = False
    images: bool | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "presets", {"default": {}, **self.presets})
        if self.images is None:
            object.__setattr__(self, "images", not issubclass(self.settings, EnsembleRunSettings))

    def trainer_class(self) -> Any:
        import_tensorflow()
        return import_object(self.trainer) if isinstance(self.trainer, str) else self.trainer

    def build_trainer(self, env: Any, settings: RunSettings, networks: Any) -> Any:
        """A trainer that brings its own networks may take none, so only given ones are passed."""
        own = {"networks": networks} if networks.given() else {}
        return self.trainer_class()(env, settings, **own)

    def defaults(
        self, spec: EnvSpec, preset: str | None = None, env_id: str | None = None
    ) -> RunSettings:
        """The settings of a preset; if none is named, of the one that suits the environment."""
        return self.preset(preset or self.suited_preset(spec, env_id))

    def suited_preset(self, spec: EnvSpec, env_id: str | None) -> str:
        return name if (name := self.choose_preset(spec, env_id)) in self.presets else "default"

    def preset(self, name: str) -> RunSettings:
        if not isinstance(name, str) or name not in self.presets:
            raise UserError(f"there is no preset {name}; choose from {', '.join(self.presets)}")
        plain = {"history": 0} if name == "paper" else {}  # finding one is our addition
        return self.settings().merged({**plain, **self.presets[name]}).as_defaults()
