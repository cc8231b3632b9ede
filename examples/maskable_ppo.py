"""Train sb3-contrib's MaskablePPO, as it comes, on a dilated cluster: `python examples/maskable_ppo.py`."""

import gymnasium
import numpy as np
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

from sim.envs import DilationWrapper, SlowdownReward

JOBS = 32


def main(steps: int = 20_000) -> tuple[float, float]:
    """Returns the mean slowdown before and after training."""
    env = gymnasium.make("dovetail/Metric-v0", machines=6, jobs=JOBS, ticks=8, load=1.2)
    # Zooming in and out earns 0, which beats any penalty for a learner that discounts by the step.
    env = Monitor(DilationWrapper(SlowdownReward(env), kernel=(2, 2), slots=4, zoom_out=False))
    model = MaskablePPO("MultiInputPolicy", env, n_steps=512, learning_rate=1e-3, seed=0)

    def mean_slowdown() -> float:
        returns, _ = evaluate_policy(model, env, 10, deterministic=False, return_episode_rewards=True)
        return -float(np.mean(returns)) / JOBS

    before = mean_slowdown()
    model.learn(steps)
    return before, mean_slowdown()


if __name__ == "__main__":
    print("Mean slowdown: {:.2f} before training, {:.2f} after.".format(*main()))
