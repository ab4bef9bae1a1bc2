import sys

import gymnasium
import numpy as np
import pytest
from PIL import Image, ImageSequence

import tdlambda as td
from tdlambda.report import video_files
from tdlambda.training.video import check_recordable


class Corridor(gymnasium.Env):
    """Action 1 moves on. Its tiny frames are floats, as some games' are, and grow brighter along the way."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space, action_space = gymnasium.spaces.Discrete(6), gymnasium.spaces.Discrete(2)

    def __init__(self, render_mode="rgb_array", fault=None):
        self.render_mode, self.fault, self.place = render_mode, fault, None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return 0, {}

    def step(self, action):
        self.place += int(action)
        return self.place, 0.0, self.place == 5, False, {}

    def render(self):
        if self.fault:
            raise self.fault
        return np.full((3, 5, 3), self.place / 5)


class Unseen(Corridor):
    metadata = {"render_modes": []}  # noqa: RUF012


def agent(states, values):
    weights = np.repeat(np.array(values, float)[:, None], states, axis=1)
    return td.Agent(td.Sarsa(), td.OneHot(states), n_actions=len(values), gamma=0.9, weights=weights)


def frames_of(path):
    with Image.open(path) as gif:
        return [(np.array(frame.convert("RGB")), frame.info["duration"]) for frame in ImageSequence.Iterator(gif)]


def test_a_gif_has_a_frame_for_the_reset_and_for_each_step(tmp_path):
    td.record(agent(6, [0, 1]), Corridor(), tmp_path / "new" / "walk.gif")
    shown = [(frame.shape, frame.mean(), duration) for frame, duration in frames_of(tmp_path / "new" / "walk.gif")]
    assert shown == [((144, 240, 3), 51 * place, 100) for place in range(6)]


def test_an_mp4_has_the_same_frames(tmp_path):
    pytest.importorskip("imageio_ffmpeg")
    td.record(agent(6, [0, 1]), Corridor(), tmp_path / "walk.mp4")
    with pytest.importorskip("imageio.v2").get_reader(tmp_path / "walk.mp4") as video:
        assert [frame.mean() for frame in video] == pytest.approx(51 * np.arange(6), abs=3)


def test_an_endless_episode_stops_at_1000_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(video_files, "_LEAST_SIDE", 2)
    td.record(agent(6, [1, 0]), Corridor(), tmp_path / "still.gif")
    assert sum(duration for _, duration in frames_of(tmp_path / "still.gif")) == 1000 * 100  # equal frames are merged


@pytest.mark.parametrize(
    ("task", "frames"), [("gridworld", 6), ("tdlambda/Gridworld-v0", 6), (td.tasks.Gridworld(max_steps=2), 3)]
)
def test_built_in_tasks_are_recorded_to_their_end(task, frames, tmp_path):
    check_recordable(task, tmp_path / "grid.gif")
    td.record(agent(80, [0, 1, 0, 0]), task, tmp_path / "grid.gif")
    assert len(frames_of(tmp_path / "grid.gif")) == frames


def test_a_failure_leaves_the_old_video(tmp_path):
    (path := tmp_path / "walk.gif").write_text("old")
    with pytest.raises(KeyError):
        td.record(agent(6, [0, 1]), Corridor(fault=KeyError), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_checking_leaves_the_environment_alone(tmp_path):
    check_recordable(env := Corridor(), tmp_path / "walk.gif")
    assert env.place is None and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("task", "name", "message"),
    [
        ("gridworld", "grid.avi", "must end in .gif or .mp4"),
        ("gridworld", "grid.mp4", "pip install imageio-ffmpeg"),
        ("gridworld", "file/grid.gif", "is not a folder"),
        ("random-walk", "walk.gif", "prediction task"),
        (Unseen(), "walk.gif", "no 'rgb_array' among the render_modes"),
        (Corridor(render_mode=None), "walk.gif", "make it with render_mode='rgb_array'"),
        (Corridor(fault=gymnasium.error.DependencyNotInstalled("pygame is not installed")), "walk.gif", "pygame"),
    ],
)
def test_what_cannot_be_recorded_is_refused_beforehand(task, name, message, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    (tmp_path / "file").touch()
    with pytest.raises((ValueError, ImportError), match=message):
        check_recordable(task, tmp_path / name)
