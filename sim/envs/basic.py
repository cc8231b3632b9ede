"""The flat environment has one action for each pair of job and machine."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium import spaces

from sim.clusters import ClusterABC, JobStatus, TickRecord
from sim.clusters.tensors import require_counts
from sim.envs.observation import (
    Info,
    Observation,
    capped,
    number_space,
    observation_space,
    require_inside,
    usage_space,
)
from sim.errors import UserError
from sim.layout import Bools, Ints
from sim.rendering.scene import Scene, ZoomScene

if TYPE_CHECKING:
    from sim.rendering.screen import Screen

__all__ = ["SKIP", "BasicClusterEnv"]

SKIP = 0
Step = tuple[Observation, float, bool, bool, Info]


class BasicClusterEnv(gymnasium.Env[Observation, int]):
    """This environment schedules the jobs of a given cluster, which `reset` resets.

    Actions: 0 moves time on by one tick, and `1 + machine + job * machines` starts a job on a machine.
    One that cannot be carried out changes nothing and earns 0. `action_masks()` marks those that can, and
    so does `info["action_mask"]` unless `mask_in_info` is off.

    Observation: `machines` and `jobs`, the cluster's tensors, with zeros for a job that has not arrived;
    each job's `status`; the ticks that each pending job has `waited`; and the cluster's traits, if any.

    Reward: 1 when a job starts, and 0 for every other step.

    The episode terminates when every job has completed. It is truncated at `max_ticks`, by default the
    cluster's `tick_limit`, or after `max_idle_steps` steps in a row that changed nothing in the cluster.
    """

    metadata = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 4}  # noqa: RUF012
    _placement_reward = 1.0

    def __init__(
        self,
        cluster: ClusterABC,
        *,
        render_mode: str | None = None,
        max_ticks: int | None = None,
        max_idle_steps: int = 1000,
        mask_in_info: bool = True,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise UserError(f"render_mode must be ansi, rgb_array or human; got {render_mode!r}")
        require_counts(max_idle_steps=max_idle_steps, max_ticks=1 if max_ticks is None else max_ticks)
        self.cluster = cluster
        self.render_mode = render_mode
        self.max_ticks, self.max_idle_steps, self.mask_in_info = max_ticks, max_idle_steps, mask_in_info
        self.zoom_scene: Callable[[], ZoomScene] | None = None
        """`DilationWrapper` sets this, so that pictures show its window."""
        self.unobserved = False
        """`DilationWrapper` sets this during its calls, which have no use for a copy of every machine."""

        self.outermost: object = self
        """This is the last of our wrappers around it, whose reward the pictures show."""
        self.checks_observations = not type(cluster).__module__.startswith("sim.clusters.")
        """Our own clusters check what they are given instead, which is faster."""

        jobs, machines = len(cluster.jobs), cluster.machines
        self._machine_count, self._action_count = len(machines), 1 + jobs * len(machines)
        self.action_space = spaces.Discrete(self._action_count)  # type: ignore[assignment]
        boxes = {
            "machines": usage_space(cluster, len(machines), bound=machines.bound),
            "jobs": usage_space(cluster, jobs),
            "status": spaces.Box(0, int(max(JobStatus)), (jobs,), np.int8),
            "waited": number_space(jobs),
        }
        for name, trait in (cluster.machine_traits() | cluster.job_traits()).items():
            boxes[name] = number_space(*trait.shape)
        self.observation_space = observation_space(boxes)
        self._layouts = [(name, box.shape, box.dtype, (0,) * len(box.shape)) for name, box in boxes.items()]
        self._last_tick: int | None = None
        self._idle_steps = 0
        self._screen: Screen | None = None
        self._last_step: tuple[int | str, bool, float] | None = None

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Observation, Info]:
        super().reset(seed=seed)
        self.cluster.reset(self.np_random)
        if self.checks_observations:
            require_inside(self.observation_space, self._observe(), self.cluster)
        wanted = self.max_ticks or self.cluster.tick_limit
        self._last_tick = min(wanted, self.cluster.end_tick or wanted)
        self._idle_steps, self._last_step = 0, None
        report = self._report()
        if self.render_mode == "human" and not self.unobserved:
            self.render()
        return report

    def step(self, action: int) -> Step:
        if self._last_tick is None:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        cluster = self.cluster
        if action == SKIP:
            reward, changed = self._tick_reward(cluster.advance()), True
        else:
            changed = cluster.schedule(*divmod(int(action) - 1, self._machine_count))
            reward = self._placement_reward if changed else 0.0
        self._idle_steps = 0 if changed else self._idle_steps + 1
        observation, info = self._report()
        if self.render_mode:
            self.note_step(self, reward, int(action), changed)
        return observation, reward, *self.ending(self._idle_steps), info

    def note_step(
        self, layer: object, reward: float, action: int | str | None = None, done: bool = True
    ) -> None:
        """Note a step for the pictures. Each layer tells its reward, and its action unless that is the one below it."""
        if action is None and self._last_step:
            action, done, _ = self._last_step
        self._last_step = (SKIP if action is None else action, done, reward)
        if self.render_mode == "human" and layer is self.outermost:
            self.render()

    def ending(self, idle_steps: int) -> tuple[bool, bool]:
        """Return (terminated, truncated), after this many steps in a row that changed nothing."""
        if self.cluster.finished:
            return True, False
        out_of_time = self._last_tick is not None and self.cluster.tick >= self._last_tick
        return False, out_of_time or idle_steps >= self.max_idle_steps

    def action_masks(self) -> Bools:
        """Return True for each action that can be carried out."""
        mask = np.zeros(self._action_count, np.bool_)
        mask[SKIP] = True
        mask[1:].reshape(-1, self._machine_count)[self.cluster.queue] = self.cluster.fits(self.cluster.queue)
        return mask

    def choices(self) -> tuple[Ints, range]:
        """Return the jobs, oldest first, and the machines that the next action can lead to."""
        return self.cluster.queue, range(self._machine_count)

    def action_for(self, job: int, machine: int) -> int:
        """Return the action that starts the job on the machine."""
        return 1 + machine + job * self._machine_count

    def render(self) -> Any:
        if self.render_mode is None:
            gymnasium.logger.warn("render() does nothing unless the environment is made with a render_mode")
            return None
        scene = Scene.of(self.cluster, self.zoom_scene() if self.zoom_scene else None, self._step_caption())
        # Pillow and matplotlib are slow to import, and most environments never draw.
        if self.render_mode == "ansi":
            from sim.rendering.text import draw_text

            return draw_text(scene)
        if self.render_mode == "rgb_array":
            from sim.rendering.picture import draw_picture

            return draw_picture(scene)
        if self._screen is None:
            from sim.rendering.screen import Screen

            self._screen = Screen(self.metadata["render_fps"])
        self._screen.show(scene)
        return None

    def close(self) -> None:
        if self._screen is not None:
            self._screen.close()
            self._screen = None

    def _step_caption(self) -> str:
        if self._last_step is None:
            return ""
        action, done, reward = self._last_step
        if isinstance(action, int):
            job, machine = divmod(action - 1, self._machine_count)
            action = "time moves on" if action == SKIP else f"job {job} to machine {machine}"
        return f"{action}{'' if done else ', refused'}   reward {reward + 0.0:.3g}"

    def _tick_reward(self, record: TickRecord) -> float:
        return 0.0

    def _report(self) -> tuple[Observation, Info]:
        cluster = self.cluster
        info: Info = {"tick": cluster.tick}
        if cluster.finished:
            info["mean_slowdown"] = float(cluster.slowdowns().mean())
        if self.unobserved:
            return self._blank(), info
        observation = self._observe()
        if self.checks_observations:
            require_inside(self.observation_space, observation, cluster)
        if self.mask_in_info:
            info["action_mask"] = self.action_masks()
        return observation, info

    def _blank(self) -> Observation:
        """Return a valid observation whose cost does not depend on its size: every element is the same zero."""
        return {
            name: np.ndarray(shape, dtype, bytearray(8), 0, strides)
            for name, shape, dtype, strides in self._layouts
        }

    def _observe(self) -> Observation:
        cluster = self.cluster
        jobs, machines = cluster.jobs, cluster.machines
        hidden = jobs.arrivals > cluster.tick
        # Jobs mostly lie in order of arrival, so those from `end` on need not be copied.
        usage, end = np.empty_like(jobs.usage), len(jobs) - int(hidden[::-1].argmin())
        usage[:end], usage[end:] = jobs.usage[:end], 0
        usage[hidden[:end].nonzero()[0]] = 0
        waited = np.zeros(len(jobs), np.float32)
        waited[cluster.queue] = cluster.tick - jobs.arrivals[cluster.queue]
        observation = {
            "jobs": usage,
            "machines": capped(machines.usage.copy(), machines.bound),
            "status": jobs.status.copy(),
            "waited": waited,
        }
        for name, trait in cluster.machine_traits().items():
            observation[name] = trait.astype(np.float32)
        for name, trait in cluster.job_traits().items():
            observation[name] = np.multiply(trait, ~hidden[:, None], dtype=np.float32)
        return observation


def cluster_env_of(env: gymnasium.Env[Any, Any]) -> BasicClusterEnv:
    """Return the `BasicClusterEnv` under any wrappers."""
    if not isinstance(env.unwrapped, BasicClusterEnv):
        raise UserError(f"{env.unwrapped} is not a BasicClusterEnv")
    return env.unwrapped
