"""Every setting of the shipped bundle."""

from dataclasses import dataclass

from innerear.agents.network import Team
from innerear.landmarks import EAR, HEAD

from .checkpoints import Schedule
from .datasets import Split
from .dqn import DqnSettings
from .environment import Variety


@dataclass(frozen=True)
class AgentRecipe:
    team: Team
    training: Split
    validation: Split
    variety: Variety
    dqn: DqnSettings
    schedule: Schedule


@dataclass(frozen=True)
class Recipe:
    name: str
    head: AgentRecipe
    ear: AgentRecipe
    autoencoder: Schedule  # it learns from the ear agents' scans
    calibration: Split


# Seeds below 1,000,000 are left to tests, demos and users, so that those never meet a training head.
SHIPPED = Recipe(
    name="innerear-1",
    head=AgentRecipe(
        team=Team(HEAD, spacings=(8, 4, 2, 1, 0.6), discount=0.8, communicate=True),
        training=Split(1_000_000, 80, ("vh_harvard", "vh_male", "vh_female"), copies=26),
        validation=Split(1_100_000, 10),
        variety=Variety(turn=(14, 8, 8), size=(0.85, 1.3), start=25, mirror=True),
        dqn=DqnSettings(batch=16, bootstrapped=2, episodes=2, exploration=2000),
        schedule=Schedule(updates=24_000, learning_rate=2e-3, validate_every=2000),
    ),
    ear=AgentRecipe(
        team=Team(EAR, spacings=(1.2, 0.6, 0.3), discount=0.9, communicate=False, widths=(256, 64, 48)),
        training=Split(2_000_000, 160, ("vh_harvard",), copies=70),
        validation=Split(2_100_000, 6, ("vh_male", "vh_female"), copies=2),
        variety=Variety(turn=(9, 7, 7), size=(0.94, 1.06), start=3, mirror=False),
        dqn=DqnSettings(8, 1, 1, exploration=1000, replay=2000, episode_steps=(10, 8)),
        schedule=Schedule(updates=12_000, learning_rate=2e-3, validate_every=1000),
    ),
    autoencoder=Schedule(updates=2000, learning_rate=2e-3, validate_every=250),
    # Two real people, so that each can be scored against a range without them; as many real ears as simulated.
    calibration=Split(3_000_000, 44, ("vh_male", "vh_female"), copies=22),
)
