import multiprocessing
import os
import signal
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import DQN, SAC, TD3
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.vec_env import VecNormalize

import ladle
from ladle.sb3 import ResumeCallback
from sb3_helpers import model_of, paying, rewards_of, weights


class At(BaseCallback):
    """Calls a function with the model when the rollout after so many timesteps starts."""

    def __init__(self, timesteps, function):
        super().__init__()
        self.timesteps, self.function = timesteps, function

    def _on_rollout_start(self):
        if self.model.num_timesteps == self.timesteps:
            self.function(self.model)

    def _on_step(self):
        return True


def kill(model):
    model.replay_buffer.replay.flush()  # so that there are rows to take back
    os.kill(os.getpid(), signal.SIGKILL)


def run_until_killed(script, *args):
    child = multiprocessing.get_context("fork").Process(target=script, args=args)
    child.start()
    child.join(60)
    assert child.exitcode == -signal.SIGKILL


def new_model(algorithm, db="run.ladle"):
    env = VecNormalize(make_vec_env("CartPole-v1" if algorithm is DQN else "Pendulum-v1", 2))
    options = {"learning_rate": lambda left: 0.01 * left, "n_steps": 2, "buffer_size": 40}
    if algorithm is DQN:
        options |= {"target_update_interval": 14, "exploration_fraction": 0.9}
    if algorithm is TD3:
        options["action_noise"] = OrnsteinUhlenbeckActionNoise(np.zeros(1), np.ones(1))
    return model_of(algorithm, env, db, **options)


def restart(model):
    """Does to a run that was never stopped what a resume has to do."""
    model.env.seed(int(np.random.randint(1 << 31)))
    model._last_obs = model.env.reset()
    model._last_original_obs = model.env.get_original_obs()
    if model.action_noise:
        model.action_noise.reset()


def calm(model):
    for noise in model.action_noise.noises if model.action_noise else ():
        noise._sigma = noise._sigma / 2


def outcome(model):
    env, buffer = model.env, model.replay_buffer
    return {
        "parameters": weights(model),
        "entropy": getattr(model, "log_ent_coef", torch.zeros(1)).detach(),
        "moments": [env.obs_rms.mean, env.obs_rms.var, env.obs_rms.count, env.ret_rms.var],
        "counters": [model.num_timesteps, model._n_updates, model._episode_num],
        "lengths": [entry["l"] for entry in model.ep_info_buffer],
        "rows": [np.array(buffer.observations), np.array(buffer.actions), buffer.pos],
    }


@pytest.mark.parametrize("algorithm", [DQN, SAC, TD3])
def test_a_killed_run_ends_as_one_whose_environments_were_only_reset(db, algorithm):
    def script(*callbacks):
        return new_model(algorithm).learn(120, [ResumeCallback(48), At(16, calm), *callbacks])

    want = outcome(
        new_model(algorithm, "other.ladle").learn(
            120, [At(16, calm), At(48, restart), At(96, restart)]
        )
    )
    for timesteps in 32, 72, 104:  # the first is before any save but that of the start
        run_until_killed(script, At(timesteps, kill))
    torch.testing.assert_close(outcome(script()), want, rtol=0, atol=0)
    with pytest.warns(ladle.Note, match="already ended, after 120"):
        finished = script(At(120, lambda _: pytest.fail("it has gone on")))
    torch.testing.assert_close(outcome(finished), want, rtol=0, atol=0)
    assert [one["kind"] for one in db.ls()].count("replay") == 1


@pytest.mark.filterwarnings("ignore:the run .* has already ended")
@pytest.mark.parametrize("reset", [False, True])
def test_a_script_that_calls_learn_several_times_ends_where_it_would_have(db, reset):
    def script(fatal_call):
        model = model_of(DQN, paying(1), "run.ladle", learning_starts=0)
        for call in range(3):
            end = [At(12 if reset else 20 * call + 12, kill)] * (call == fatal_call)
            model.learn(20, [ResumeCallback(8), *end], reset_num_timesteps=reset)
        return model

    run_until_killed(script, 1)
    run_until_killed(script, 2)
    for _ in range(2):
        model = script(None)
        assert (model.num_timesteps, model._n_updates) == (20 if reset else 60, 15)
        assert rewards_of(model) == {1: 60}


def test_runs_with_other_settings_or_names_are_apart(db):
    def run(reward, total, name=None, **options):
        model = model_of(DQN, paying(reward), db, **options)
        return rewards_of(model.learn(total, ResumeCallback(name=name)))

    runs = [{}, {"seed": 1}, {"learning_rate": 0.5}, {"gamma": 0.5}, {"name": "mine"}]
    for reward, options in enumerate(runs):
        assert run(reward, 8, **options) == {reward: 8}
    for reward, options in enumerate(runs):
        assert run(9, 12, **options) == {reward: 8, 9: 4}
    assert run(7, 16, name="mine", gamma=0.1) == {4: 8, 9: 4, 7: 4}


@pytest.mark.parametrize("options", [{}, {"name": "b"}])
def test_demonstrations_and_other_parts_are_restored_once(db, options):
    model_of(DQN, paying(5), None).learn(8).save_replay_buffer("demonstrations")

    def script(total, best):
        model = model_of(DQN, paying(1), db, buffer=options)
        model.load_replay_buffer("demonstrations")
        return rewards_of(model.learn(total, ResumeCallback(best=best)))

    assert script(8, {"reward": 3}) == {5: 8, 1: 8}
    assert script(12, best := {}) == {5: 8, 1: 12}
    assert best == {"reward": 3}
    assert [one["kind"] for one in db.ls()].count("replay") == 1


def test_a_saved_model_does_not_take_the_buffer_of_a_resumed_run(db):
    def script(total):
        return model_of(DQN, paying(1), db).learn(total, ResumeCallback())

    script(8).save("model")
    resumed = script(12)
    loaded = DQN.load("model", paying(2)).learn(4)
    assert (rewards_of(resumed), rewards_of(loaded)) == ({1: 12}, {1: 8, 2: 4})


def test_a_model_stops_when_another_has_begun_its_run(db):
    def intrude(_):
        model_of(DQN, paying(2), db).learn(24, ResumeCallback())

    with pytest.raises(ladle.ConflictError, match="another model has begun"):
        model_of(DQN, paying(1), db).learn(16, [ResumeCallback(8), At(4, intrude)])
    assert model_of(DQN, paying(1), db).learn(28, ResumeCallback())._n_updates == 2


SCRIPT = """
import functools, sys, torch
from stable_baselines3 import SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.envs import BitFlippingEnv
from stable_baselines3.common.vec_env import SubprocVecEnv
from ladle.sb3 import HerReplayBuffer, ResumeCallback

torch.set_num_threads(1)
env = make_vec_env(
    functools.partial(BitFlippingEnv, 3, continuous=True),
    vec_env_cls=SubprocVecEnv, vec_env_kwargs={"start_method": "fork"},
)
model = SAC(
    "MultiInputPolicy", env, lambda left: left / 100, learning_starts=8, batch_size=4, use_sde=True,
    policy_kwargs={"net_arch": [4], "activation_fn": torch.nn.Tanh}, verbose=1,
    replay_buffer_class=HerReplayBuffer, replay_buffer_kwargs={"db": "run.ladle"},
)
model.learn(int(sys.argv[1]), ResumeCallback(), log_interval=None)
print(model.replay_buffer.size(), model._n_updates)
"""


def test_another_interpreter_knows_the_run(db):
    for total in "12", "20":
        printed = subprocess.check_output([sys.executable, "-c", SCRIPT, total], timeout=120)
    assert printed.endswith(b"after 12 timesteps\n20 12\n")


def test_refusals(db):
    with pytest.raises(ladle.InvalidError, match="at least 1"):
        ResumeCallback(0)
    with pytest.raises(ladle.InvalidError, match="its own policy"):
        ResumeCallback(policy={})
    with pytest.raises(ladle.InvalidError, match="replay_buffer_class"):
        model_of(DQN, "CartPole-v1", None).learn(4, ResumeCallback())
    ladle.Checkpoint(db, "taken", step={}).save()
    with pytest.raises(ladle.InvalidError, match="not of an SB3 run"):
        model_of(DQN, "CartPole-v1", db).learn(4, ResumeCallback(name="taken"))


def test_a_sweep_under_one_name_gets_no_other_runs_weights(db):
    def run(**options):
        model_of(DQN, "CartPole-v1", "run.ladle", **options).learn(8, ResumeCallback(name="dqn"))

    run(seed=0)
    with pytest.raises(ladle.InvalidError, match="has seed=0, but this model has seed=1"):
        run(seed=1)
    with pytest.raises(ladle.InvalidError, match="began with other settings"):
        run(seed=0, gamma=0.5)


@pytest.mark.parametrize(("seed", "limits"), [(0, [5, 7]), (None, [5, 5])])
def test_time_limits_and_repeats_without_a_seed_are_runs_of_their_own(db, seed, limits):
    for limit in limits:
        env = gymnasium.make("CartPole-v1", max_episode_steps=limit)
        model = model_of(DQN, env, "run.ladle", seed=seed).learn(8, ResumeCallback())
        assert model.env.envs[0].get_total_steps() == 8


def evaluated(*more):
    model = model_of(DQN, "CartPole-v1", "run.ladle")
    evaluation = EvalCallback(make_vec_env("CartPole-v1"), None, None, 1, 6, "logs", verbose=0)
    model.learn(24, [ResumeCallback(every=8), evaluation, *more])
    return evaluation


def test_evaluations_go_on_after_a_kill(db):
    run_until_killed(evaluated, At(20, kill))
    evaluation = evaluated()
    saved = np.load("logs/evaluations.npz")
    assert saved["timesteps"].tolist() == [6, 12, 18, 24]
    assert evaluation.best_mean_reward == saved["results"].max()
