"""The recipes that `--preset` chooses from."""

from dataclasses import replace

from innerear.agents.landmark_set import FrameKind
from innerear.catalogue.landmarks import EAR, HEAD
from innerear.catalogue.structures import INSIDE_COCHLEA, LABYRINTH, MIDDLE_EAR, SURROUNDINGS
from innerear.networks.autoencoder import AutoencoderSpec
from innerear.networks.block import Block
from innerear.networks.q_network import ConvLayer, QNetworkSpec
from innerear.networks.segmenter import SegmenterSpec, output_names
from innerear.records.anatomy import LeastSizes

from ..bundles import StartingBundle
from .recipe import AgentRecipe, Augmentation, DqnSettings, Recipe, ScanSet, Schedule, SegmenterRecipe, SetRecipe

SKIPPED = Schedule(updates=0, batch=2, learning_rate=1e-3, validate_every=1000)
NO_STEP = SegmenterRecipe(ScanSet(0, 0), ScanSet(0, 0), SKIPPED)

# By stage: a new segmenter, and the sizes below which what it outlines is noise.
SEGMENTERS: dict[str, tuple[SegmenterSpec, LeastSizes]] = {
    "labyrinth": (SegmenterSpec(), LeastSizes({"cochlea": 2.0, "vestibule": 0.5})),
    "cochlea": (
        SegmenterSpec(output_names(LABYRINTH + INSIDE_COCHLEA), Block((48, 48, 48), 0.25, (0.3, 1.3, -0.3))),
        LeastSizes(
            {each.id: 1.0 for each in INSIDE_COCHLEA},
            {"fused_turns": 14.0, "new_bone": 10.0},
            {"fused_volume": 22.0, "new_bone_volume": 18.0},
        ),
    ),
    "middle_ear": (
        SegmenterSpec(output_names(MIDDLE_EAR), Block((72, 48, 48), 0.4, (-5.8, 4.6, -6.8))),
        LeastSizes({each.id: 2.0 for each in MIDDLE_EAR}),
    ),
    "surroundings": (
        SegmenterSpec(output_names(SURROUNDINGS), Block((48, 64, 64), 1.0, (-5.0, 10.0, -7.0)), channels=(16, 32, 64)),
        LeastSizes({each.id: 60.0 for each in SURROUNDINGS}),
    ),
}

# Seeds below 1,000,000 are left to tests, demos and users, so that their heads are never training data.
SHIPPED_RECIPE = Recipe(
    fine_tunes=False,
    head=AgentRecipe(
        architecture=QNetworkSpec(HEAD, spacings=(8, 4, 2, 1, 0.6), discount=0.8, communicate=True),
        training=ScanSet(1_000_000, 450, real=180),
        validation=ScanSet(1_100_000, 10),
        augmentation=Augmentation(
            turn=(13, 8, 8), size=(0.88, 1.15), start=20, mirror=True, wrong_start_fraction=0.06, flipped_fraction=0.05
        ),
        dqn=DqnSettings(bootstrapped=6, episodes=10, exploration=1000, replay=12_000),
        schedule=Schedule(updates=10_000, batch=96, learning_rate=3e-3, validate_every=1000),
    ),
    ear=AgentRecipe(
        architecture=QNetworkSpec(EAR, spacings=(1.2, 0.6, 0.3), discount=0.9, communicate=False, widths=(256, 64, 48)),
        training=ScanSet(2_000_000, 300, real=60),
        validation=ScanSet(2_100_000, 6),
        augmentation=Augmentation(turn=(9, 7, 7), size=(0.95, 1.05), start=3, mirror=False),
        dqn=DqnSettings(bootstrapped=3, episodes=6, exploration=600, replay=6000, episode_steps=(10, 8)),
        schedule=Schedule(updates=5000, batch=48, learning_rate=3e-3, validate_every=1000),
    ),
    ear_tuning=Schedule(updates=500, batch=48, learning_rate=1e-3, validate_every=500),
    autoencoder_architecture=AutoencoderSpec(),
    autoencoder=Schedule(updates=3500, batch=24, learning_rate=2e-3, validate_every=500),
    autoencoder_tuning=Schedule(updates=200, batch=24, learning_rate=5e-4, validate_every=200),
    real_fraction=0.3,
    labyrinth=SegmenterRecipe(
        ScanSet(4_000_000, 500),
        ScanSet(4_100_000, 16),
        Schedule(updates=6000, batch=4, learning_rate=4e-3, validate_every=500),
    ),
    labyrinth_tuning=SegmenterRecipe(
        ScanSet(4_200_000, 75),
        ScanSet(4_300_000, 5),
        Schedule(updates=400, batch=2, learning_rate=3e-4, validate_every=400),
    ),
    cochlea=SegmenterRecipe(
        ScanSet(4_400_000, 130),
        ScanSet(4_450_000, 12),
        Schedule(updates=700, batch=4, learning_rate=2e-3, validate_every=350),
    ),
    cochlea_tuning=NO_STEP,
    middle_ear=SegmenterRecipe(
        ScanSet(4_500_000, 150),
        ScanSet(4_550_000, 6),
        Schedule(updates=2400, batch=2, learning_rate=3e-3, validate_every=400),
    ),
    middle_ear_tuning=SegmenterRecipe(
        ScanSet(4_700_000, 110),
        ScanSet(4_750_000, 4),
        Schedule(updates=1300, batch=2, learning_rate=1e-3, validate_every=650),
    ),
    surroundings=SegmenterRecipe(
        ScanSet(4_600_000, 150),
        ScanSet(4_650_000, 6),
        Schedule(updates=3000, batch=2, learning_rate=5e-3, validate_every=500),
    ),
    surroundings_tuning=SegmenterRecipe(
        ScanSet(4_800_000, 100),
        ScanSet(4_850_000, 4),
        Schedule(updates=1200, batch=2, learning_rate=1.5e-3, validate_every=600),
    ),
    calibration=ScanSet(3_000_000, 130, real=36),
    accuracy=ScanSet(5_000_000, 12),
)

# The shipped networks, on fewer scans and smaller batches.
QUICK = replace(
    SHIPPED_RECIPE,
    head=replace(
        SHIPPED_RECIPE.head,
        training=ScanSet(1_000_000, 90, real=90),
        validation=ScanSet(1_100_000, 6),
        dqn=DqnSettings(bootstrapped=1, episodes=2, exploration=1000, replay=2000, fresh=0.6),
        schedule=Schedule(updates=11_000, batch=16, learning_rate=3e-3, validate_every=2000),
    ),
    ear=replace(
        SHIPPED_RECIPE.ear,
        training=ScanSet(2_000_000, 90, real=24),
        dqn=replace(SHIPPED_RECIPE.ear.dqn, bootstrapped=1, episodes=1, replay=2000, fresh=0.6),
        schedule=Schedule(updates=6000, batch=10, learning_rate=3e-3, validate_every=1000),
    ),
    ear_tuning=Schedule(updates=500, batch=10, learning_rate=7e-4, validate_every=250),
    autoencoder=Schedule(updates=2500, batch=8, learning_rate=2e-3, validate_every=500),
    autoencoder_tuning=Schedule(updates=150, batch=8, learning_rate=3e-4, validate_every=75),
    labyrinth=replace(
        SHIPPED_RECIPE.labyrinth,
        training=ScanSet(4_000_000, 120),
        schedule=Schedule(updates=2000, batch=2, learning_rate=4e-3, validate_every=500),
    ),
    labyrinth_tuning=replace(SHIPPED_RECIPE.labyrinth_tuning, training=ScanSet(4_200_000, 30)),
    calibration=ScanSet(3_000_000, 60, real=24),
)


def _published(architecture: QNetworkSpec, spacings: tuple[float, ...]) -> QNetworkSpec:
    convolutions = (
        ConvLayer(32, 5, pooling=2),
        ConvLayer(32, 5, pooling=2),
        ConvLayer(64, 4, pooling=2),
        ConvLayer(64, 3, padding=0),
    )
    return replace(
        architecture, spacings=spacings, patch=45, frames=4, convolutions=convolutions, widths=(512, 256, 128)
    )


# The papers' architectures and scales. Each state costs about a hundred times as much, so it needs a GPU.
REFERENCE = replace(
    SHIPPED_RECIPE,
    head=replace(
        SHIPPED_RECIPE.head,
        architecture=_published(SHIPPED_RECIPE.head.architecture, (3, 2, 1, 0.5)),
        dqn=replace(SHIPPED_RECIPE.head.dqn, bootstrapped=1, episodes=2, episode_steps=(50, 10)),
        schedule=Schedule(updates=60_000, batch=16, learning_rate=1e-3, validate_every=2000),
    ),
    ear=replace(
        SHIPPED_RECIPE.ear,
        architecture=_published(SHIPPED_RECIPE.ear.architecture, (0.5, 0.25, 0.125)),
        dqn=replace(SHIPPED_RECIPE.ear.dqn, bootstrapped=1, episodes=1, episode_steps=(20, 8)),
        schedule=Schedule(updates=30_000, batch=8, learning_rate=1e-3, validate_every=2000),
    ),
    ear_tuning=Schedule(updates=3000, batch=8, learning_rate=3e-4, validate_every=1000),
    autoencoder_architecture=AutoencoderSpec(size=128, latent=1024),
    autoencoder=Schedule(updates=40_000, batch=8, learning_rate=5e-5, validate_every=2000),
    autoencoder_tuning=Schedule(updates=2000, batch=8, learning_rate=5e-5, validate_every=1000),
)

FROM_SCRATCH = {"quick": QUICK, "shipped": SHIPPED_RECIPE, "reference": REFERENCE}


def fine_tuning(old: StartingBundle) -> Recipe:
    """Starts from `old`, and learns mostly from a site's cases. Simulated scans keep it fit for rare ears."""

    def tuning(updates: int, batch: int, learning_rate: float) -> Schedule:
        return Schedule(updates, batch, learning_rate, validate_every=updates // 5, validate_first=True)

    def on_outlines(first_seed: int, real: int = 30) -> SegmenterRecipe:
        return SegmenterRecipe(ScanSet(first_seed, 30, real), ScanSet(first_seed + 100_000, 4, 1), tuning(400, 2, 3e-4))

    return replace(
        QUICK,
        fine_tunes=True,
        head=replace(
            QUICK.head,
            architecture=old.head.network.spec,
            training=ScanSet(6_000_000, 40, real=80),
            validation=ScanSet(6_100_000, 6, real=1),
            dqn=replace(QUICK.head.dqn, exploration=1),
            schedule=tuning(2000, 16, 4e-4),
        ),
        ear=replace(
            QUICK.ear,
            architecture=old.ear.network.spec,
            training=ScanSet(6_200_000, 20, real=40),
            validation=ScanSet(6_300_000, 4, real=1),
            schedule=SKIPPED,
        ),
        ear_tuning=tuning(750, 10, 4e-4),
        autoencoder_architecture=old.autoencoder.network.spec,
        autoencoder=SKIPPED,
        autoencoder_tuning=tuning(200, 8, 2e-4),
        real_fraction=0.7,
        labyrinth=replace(QUICK.labyrinth, schedule=SKIPPED),
        labyrinth_tuning=on_outlines(6_400_000),
        cochlea=NO_STEP,
        cochlea_tuning=on_outlines(6_600_000, real=90),
        middle_ear=NO_STEP,
        middle_ear_tuning=on_outlines(6_800_000),
        surroundings=NO_STEP,
        surroundings_tuning=on_outlines(7_000_000),
    )


def landmark_set(landmarks: tuple[str, ...], frame: FrameKind) -> SetRecipe:
    """The default recipe of a user's own landmark set.

    Args:
        landmarks: Their names, without sides.
        frame: Whether each ear has these points, or the head has them once.
    """
    spacings = (4, 2, 1, 0.5) if frame == "head" else (2, 1, 0.5)
    return SetRecipe(
        frame,
        QNetworkSpec(landmarks, spacings, discount=0.9, communicate=False, widths=(256, 64, 48)),
        Augmentation(turn=(9, 7, 7), size=(0.92, 1.08), start=2 * spacings[0], mirror=False),
        DqnSettings(bootstrapped=2, episodes=4, exploration=500, replay=2000, episode_steps=(12, 8), fresh=0.6),
        Schedule(updates=3000, batch=max(8, 96 // len(landmarks)), learning_rate=3e-3, validate_every=500),
    )
