"""Each peer's best settings on the training month, as `make tune-peers` finds them."""

from policies.baselines.crane import CraneSettings
from policies.baselines.koordinator import KoordinatorSettings
from policies.baselines.trimaran import RiskSettings, TargetSettings

KOORDINATOR = KoordinatorSettings()
CRANE = CraneSettings()
TARGET_LOAD = TargetSettings()
VARIATION_RISK = RiskSettings()
