"""The presets named `paper` have none of our additions."""

import pytest

from meta_mb.core import METHODS

# As their authors do.
NORMALISE_OBSERVATIONS = {"ppo", "ars", "es", "efficientzero", "dhmbpo", "meta-dhmbpo"}
ADDITIONS = {
    "rivals": 0,
    "recent_share": 0,
    "recent_start_share": 0,
    "unadapted_share": 0,
    "least_noisy_share": 1,
    "barrier_weight": 0,
    "penalty_weight": 0,
    "learn_step_sizes": False,
    "smoothness": 0,
    "reward_share": 0,
    "state_margin": 100,
}


def sections(name):
    return {k: x for k, x in METHODS[name].preset("paper").to_json().items() if isinstance(x, dict)}


@pytest.mark.parametrize("name", METHODS)
def test_our_additions_are_off(name):
    for section in sections(name).values():
        for key in section.keys() & ADDITIONS:
            assert section[key] == ADDITIONS[key], key
        if section.get("stochastic") and section["std"] != "constant":
            assert (section["init_log_std"], section["min_log_std"] < -13) == (0, True)


@pytest.mark.parametrize("name", METHODS)
def test_normalisation_is_stated_and_not_inherited(name):
    wanted = {
        "observation_scaling": "running" if name in NORMALISE_OBSERVATIONS else "none",
        "reward_scaling": False,
    }
    for title, section in sections(name).items():
        for key in section.keys() & wanted:
            assert METHODS[name].presets["paper"][title][key] == wanted[key]


def test_gradients_are_clipped_where_the_authors_clip_them():
    norms = {x: sections(x)["algo"]["max_gradient_norm"] for x in ("efficientzero", "dreamer")}
    assert norms == {"efficientzero": 5, "dreamer": 1000}
