"""The kinds of ensemble that the section `model` can describe."""

from meta_mb.core import EnvSpec
from meta_mb.core.settings import ModelSettings
from meta_mb.dynamics.context import ContextEnsemble
from meta_mb.dynamics.ensemble import DynamicsEnsemble
from meta_mb.dynamics.recurrent import RecurrentEnsemble
from meta_mb.networks.network import STOCK, Networks

STOCK_MODELS = DynamicsEnsemble, RecurrentEnsemble, ContextEnsemble


def build_model(
    spec: EnvSpec, settings: ModelSettings, networks: Networks = STOCK
) -> DynamicsEnsemble:
    if settings.context_size:
        return ContextEnsemble(spec, settings, networks)
    kind = DynamicsEnsemble if settings.cell == "none" else RecurrentEnsemble
    return kind(spec, settings, networks)
