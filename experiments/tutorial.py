"""The cart of docs/tutorial.md, and the same with a report of whether it stayed on its track."""

import re
from pathlib import Path
from typing import Any

import gymnasium as gym

_PAGE = (Path(__file__).parents[1] / "docs/tutorial.md").read_text(encoding="utf-8")
exec(re.findall(r"```python\n(.*?)```", _PAGE, re.DOTALL)[0])  # it registers Cart-v0


class NoFall(gym.Wrapper[Any, Any, Any, Any]):
    """An episode is a success unless it terminates."""

    def step(self, action: Any) -> tuple[Any, ...]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        return obs, reward, terminated, truncated, info | {"is_success": not terminated}


gym.register("JudgedCart-v0", lambda **x: NoFall(gym.make("Cart-v0", **x)), max_episode_steps=100)
