from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from innerear_training.settings.presets import REFERENCE
from innerear_training.settings.recipe import AgentRecipe, Augmentation, DqnSettings, ScanSet, Schedule
from innerear_training.trainers import dqn
from innerear_training.trainers.checkpoints import load_best, train
from innerear_training.trainers.dqn import DqnTrainer, move_outcomes
from innerear_training.trainers.environment import Environment, Example
from scipy import ndimage

from innerear.agents.search import SearchSettings, search
from innerear.core.geometry import MIRROR, affine_of, centred_grid, distances, rotation
from innerear.networks.q_network import ConvLayer, QNetwork, QNetworkSpec
from innerear.networks.sampler import build_pyramid, sample_blocks
from innerear.scan.volume import Volume

LAYERS = ConvLayer(8, 4, stride=2), ConvLayer(16, 3, stride=2), ConvLayer(16, 3)
SEARCH = SearchSettings(runs=1, start_scatter=0, max_steps=40, refinements=2, settled=0, refinements_are_states=False)
ARCHITECTURE = QNetworkSpec(
    ("bright", "dark"), (2, 1), 0.8, communicate=True, patch=12, convolutions=LAYERS, widths=(48, 32)
)
TOY = AgentRecipe(
    ARCHITECTURE,
    training=ScanSet(0, 0),
    validation=ScanSet(0, 0),
    augmentation=Augmentation(turn=(5, 5, 5), size=(0.9, 1.1), start=3, mirror=False),
    dqn=DqnSettings(bootstrapped=4, episodes=4, exploration=100, replay=400, target_refresh=10),
    schedule=Schedule(updates=500, batch=16, learning_rate=1e-2, validate_every=100),
)


def toy_example(seed):
    """A bright blob and a dark one, each near its mean position."""
    mean_positions = np.array([(14.0, 20, 20), (36, 20, 20)])
    landmarks = mean_positions + np.random.default_rng(seed).uniform(-4, 4, (2, 3))
    positions = Volume(np.empty((40, 40, 50)), np.eye(4)).positions()
    bright, dark = (900 * np.exp(-distances(positions, point) / 5) for point in landmarks)
    pyramid, everyone = build_pyramid(Volume(bright - dark, np.eye(4)), ARCHITECTURE.spacings), np.ones(2, bool)
    return Example(pyramid, landmarks, everyone, mean_positions, np.eye(3), everyone)


def find(network, example):
    return search(network, SEARCH, example.pyramid, example.starts[None], example.axes[None]).positions[0]


def trained(checkpoint, recipe=TOY, finder=find):
    torch.manual_seed(0)
    network, held_out = QNetwork(recipe.architecture), toy_example(4)
    environment = Environment(recipe.architecture, [toy_example(seed) for seed in range(4)], recipe.augmentation)

    def validate(network):
        return float(distances(finder(network, held_out), held_out.landmarks).mean())

    train(DqnTrainer(network, environment, recipe.dqn, recipe.schedule.batch, validate), recipe.schedule, checkpoint)
    load_best(network, checkpoint)
    return network


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("toy") / "toy.pt")


def test_seconds_of_training_learn_toy_landmarks(network):
    held_out = [toy_example(seed) for seed in range(10, 16)]
    untrained = QNetwork(ARCHITECTURE).eval()
    assert np.mean([distances(find(untrained, example), example.landmarks) for example in held_out]) > 2
    assert np.max([distances(find(network, example), example.landmarks) for example in held_out]) < 0.6


def test_q_values_hold_rewards_beyond_the_next_move(network):
    """One move earns at most 1, so anything more has come through the target network."""
    example = toy_example(10)
    starts = example.landmarks[None] + (0, 0, 8)
    best = search(network, SEARCH, example.pyramid, starts, example.axes[None]).q_values[0].max(axis=-1)
    assert 1.3 < best.mean() < 1 / (1 - ARCHITECTURE.discount)


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path):
    recipe = replace(TOY, schedule=Schedule(updates=12, batch=16, learning_rate=1e-2, validate_every=4))
    calls = iter([find])
    with pytest.raises(StopIteration):  # at the second validation
        trained(tmp_path / "broken.pt", recipe, lambda *arguments: next(calls)(*arguments))
    assert torch.load(tmp_path / "broken.pt")["done"] == 4
    trained(tmp_path / "broken.pt", recipe)
    trained(tmp_path / "whole.pt", recipe)
    resumed, whole = (torch.load(tmp_path / name)["network"] for name in ("broken.pt", "whole.pt"))
    assert all(torch.equal(resumed[key], whole[key]) for key in whole)


def test_agents_that_see_their_last_steps_learn_too(tmp_path):
    network = trained(tmp_path / "toy.pt", replace(TOY, architecture=replace(ARCHITECTURE, frames=3)))
    assert np.mean([distances(find(network, each), each.landmarks) for each in map(toy_example, range(10, 16))]) < 0.6


def test_the_reference_network_has_the_published_layers():
    network = QNetwork(REFERENCE.head.architecture)
    kernels = [tuple(layer.weight.shape[:3]) for layer in network.convolutions if isinstance(layer, torch.nn.Conv3d)]
    assert kernels == [(32, 4, 5), (32, 32, 5), (64, 32, 4), (64, 64, 3)]
    assert network.convolutions(torch.zeros(2, 4, 45, 45, 45)).flatten(1).shape == (2, 512)
    assert [layer.weight.shape[1] for layer in network.layers] == [512, 256, 128]


def test_updates_and_episodes_read_nothing_back_from_the_device(monkeypatch):
    """Tensors on `meta` hold no values, so reading one raises. Only an episode's whole path comes back."""
    meta, reads = torch.device("meta"), []
    monkeypatch.setattr(torch, "autocast", lambda *arguments, **options: nullcontext())
    monkeypatch.setattr(dqn, "to_array", lambda tensor: reads.append(tensor) or np.zeros(tensor.shape))
    example = replace(toy_example(0), pyramid=build_pyramid(Volume(np.zeros((9, 9, 9)), np.eye(4)), (2, 1), meta))
    trainer = DqnTrainer(
        QNetwork(ARCHITECTURE).to(meta),
        Environment(ARCHITECTURE, [example], TOY.augmentation),
        TOY.dqn,
        8,
        validate=None,
    )
    for update in range(3):
        trainer.loss(update, np.random.default_rng(update)).backward()
    assert len(reads) == 1


def test_the_reward_is_how_much_closer_a_move_gets():
    rewards, ends = move_outcomes(torch.tensor([[3.0, 0, 0], [0, -1.5, 0]]))
    assert rewards[0].tolist() == pytest.approx([1, 3 - 10**0.5, 3 - 10**0.5, -1, 3 - 10**0.5, 3 - 10**0.5])
    assert ends.nonzero().tolist() == [[1, 4]]


@pytest.mark.parametrize("communicate", [True, False])
def test_only_communicating_agents_hear_each_other(communicate):
    torch.manual_seed(0)
    network = QNetwork(replace(ARCHITECTURE, communicate=communicate))
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter)
    features = torch.rand(1, 2, 48)
    changed = torch.cat([features[:, :1], torch.rand(1, 1, 48)], dim=1)
    assert torch.equal(network.rate(features)[0][0, 0], network.rate(changed)[0][0, 0]) != communicate
    own_places = network.rate_everywhere(features)[0][0, [0, 1], [0, 1]]
    assert torch.allclose(own_places, network.rate(features)[0][0], atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("spacing", [0.7, 4])
def test_patches_are_sampled_where_they_are_asked_for(seed, spacing):
    rng = np.random.default_rng(seed)
    linear = rotation(rng.uniform(-90, 90, 3)) @ (np.diag([0.8, -1, 1.5]) + np.triu(rng.uniform(-0.2, 0.2, (3, 3)), 1))
    grid = Volume(np.empty((51, 70, 83)), affine_of(linear, -linear @ (41, 35, 25)))
    slope, centre, axes = rng.uniform(-8, 8, 3), rng.uniform(-5, 5, 3), rotation(rng.uniform(-90, 90, 3)) @ MIRROR
    pyramid = build_pyramid(Volume(grid.positions() @ slope, grid.affine), [0.7, 2, 4])
    with torch.autocast("cpu", torch.bfloat16):  # as in training, where positions must keep their precision
        patch = sample_blocks([pyramid[spacing]], [affine_of(axes, centre)], spacing, (3, 3, 3))[0].numpy()
    expected = Volume(patch, affine_of(axes * spacing, centre - axes @ np.full(3, spacing))).positions() @ slope
    assert patch * 1000 - 1000 == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
def test_sampling_across_every_face_of_the_field_equals_scipys(mode):
    rng = np.random.default_rng(0)
    scan = Volume(rng.uniform(-1000, 2000, (7, 9, 8)), np.eye(4))
    frame = affine_of(rotation((20, 30, 40)), (3.3, 4.1, 2.7))
    block = sample_blocks([build_pyramid(scan, [1])[1]], [frame], 0.9, (20, 21, 22), mode)[0].numpy()
    places = Volume(block, frame @ centred_grid(np.full(3, 0.9), np.array([22, 21, 20]))).positions()
    options = {"order": int(mode == "bilinear"), "mode": "grid-constant", "cval": -1000}
    expected = ndimage.map_coordinates(scan.voxels, np.moveaxis(places[..., ::-1], -1, 0), **options)
    assert block * 1000 - 1000 == pytest.approx(expected, abs=0.1)
