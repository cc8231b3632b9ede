"""Each peer's best settings on the training month, as `make tune-peers` finds them."""

from policies.baselines.crane import CraneSettings
from policies.baselines.koordinator import KoordinatorSettings
from policies.baselines.trimaran import RiskSettings, TargetSettings
from sim.policy import SchedulerProfile

KOORDINATOR = KoordinatorSettings(thresholds=(100, 100))
CRANE = CraneSettings(memory_weights=(0.05, 0.1, 0.15), profile=SchedulerProfile(weight=10))
TARGET_LOAD = TargetSettings(profile=SchedulerProfile())
VARIATION_RISK = RiskSettings(margin=3, profile=SchedulerProfile(weight=3))
