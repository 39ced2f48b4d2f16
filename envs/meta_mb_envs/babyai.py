"""MiniGrid's BabyAI levels (Chevalier-Boisvert et al. 2019), with their bot as a teacher."""

import contextlib
import difflib
import io
import re
from typing import Any, ClassVar, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces

try:
    from minigrid.utils import baby_ai_bot as bots
except ImportError as error:
    raise ImportError(
        "MiniGrid is not installed; install it with: pip install 'meta-mb[minigrid]'"
    ) from error

WORDS = (  # a mission's words are numbered from 1, in this order
    *("go", "to", "pick", "up", "open", "put", "next", "a", "the", "and", "then", "after", "you"),
    *("red", "green", "blue", "purple", "yellow", "grey", "ball", "box", "key", "door", "object"),
    *("in", "front", "of", "behind", "on", "your", "left", "right"),
)
_LONGEST_MISSION = 72
_SUBGOALS = (
    bots.GoNextToSubgoal,
    bots.OpenSubgoal,
    bots.CloseSubgoal,
    bots.PickupSubgoal,
    bots.DropSubgoal,
)


def _ids() -> dict[str, str]:
    """MiniGrid's newest id for each level."""
    found = (re.fullmatch(r"BabyAI-(.+)-v\d+", name) for name in sorted(gym.registry))
    return {match[1]: match[0] for match in found if match}


class BabyAI(gym.Env[dict[str, Any], Any]):
    """One level, such as `GoToObj`. Each mission has a time limit of its own.

    An observation has the `grid` in view, with a kind, a colour and a state for each cell; the
    agent's `direction`; and the `mission` as numbers of `WORDS`, padded with zeros.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["human", "rgb_array"], "render_fps": 5}  # type: ignore[misc]
    default_levels = ("GoToObj", "GoToRedBallGrey", "GoToRedBall", "PickupDist", "GoToLocal")

    def __init__(self, level: str = "GoToLocal", render_mode: str | None = None) -> None:
        if level not in (ids := _ids()):
            near = difflib.get_close_matches(str(level), ids, 3) or self.default_levels
            raise ValueError(f"BabyAI has no level {level}; it has {', '.join(near)} and others")
        self.render_mode = render_mode
        self.world: Any = gym.make(ids[level], render_mode=render_mode).unwrapped
        self.action_space = self.world.action_space
        self.observation_space = spaces.Dict(
            grid=spaces.Box(0, 10, (7, 7, 3), np.uint8),
            direction=spaces.Discrete(4),
            mission=spaces.Box(0, len(WORDS), (_LONGEST_MISSION,), np.uint8),
        )

    def make_teacher(self) -> "Bot":
        return Bot(self.world)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        with contextlib.redirect_stdout(io.StringIO()):  # it prints each layout that it rejects
            obs, _ = self.world.reset(seed=seed)
        words = [WORDS.index(word) + 1 for word in re.findall("[a-z]+", obs["mission"])]
        self._mission = np.pad(np.array(words, np.uint8), (0, _LONGEST_MISSION - len(words)))
        return self._observed(obs), {}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, _ = self.world.step(action)
        return self._observed(obs), reward, terminated, truncated, {"is_success": reward > 0}

    def render(self) -> Any:
        return self.world.render()

    def close(self) -> None:
        self.world.close()

    def _observed(self, obs: dict[str, Any]) -> dict[str, Any]:
        return {
            "grid": obs["image"],
            "direction": obs["direction"],
            "mission": self._mission.copy(),
        }


class _Plan(list[Any]):
    """The bot's stack of subgoals. On a mission that it cannot solve, it would plan for ever."""

    changes = 0

    def append(self, subgoal: Any) -> None:
        self.changes += 1
        if self.changes > 200:
            raise RuntimeError("the bot finds no plan")
        super().append(subgoal)


class Bot:
    """The teacher. It plans only with cells that the agent has seen.

    A subgoal is one-hot for going, opening, closing, picking up or dropping; a 1 if that only
    explores; and how many cells ahead and to the right the place to go to lies, divided by 4.
    """

    subgoal_size = len(_SUBGOALS) + 3

    def __init__(self, world: Any) -> None:
        self._world = world

    def reset(self) -> None:
        self._bot = bots.BabyAIBot(self._world)
        self._bot.stack = _Plan(self._bot.stack)

    def advise(self, obs: Any, last_action: Any) -> int:
        self._bot.stack.changes = 0
        try:
            return int(self._bot.replan(last_action))
        except bots.DisappearedBoxError:  # it gives up on any opened box; most do not matter
            return int(self._bot.replan(None))

    def subgoal(self) -> np.ndarray:
        top, world = self._bot.stack[-1] if self._bot.stack else None, self._world
        place = world.front_pos
        if isinstance(top, bots.GoNextToSubgoal):
            place = getattr(top.datum, "cur_pos", top.datum)
            if isinstance(place, bots.ObjDesc):
                place = self._bot._find_obj_pos(place, top.reason == "PutNext")[1]
        offset = np.subtract(place, world.agent_pos) / 4
        kinds = [isinstance(top, kind) for kind in _SUBGOALS]
        explores = top is not None and top.is_exploratory()
        return np.array([*kinds, explores, offset @ world.dir_vec, offset @ world.right_vec])
