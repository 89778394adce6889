"""cflib beside its peers. Contenders take turns, so that a noisy minute hits them alike."""

# ruff: noqa: B023  (each lambda is called before its loop moves on)

import statistics
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pandas as pd

import cflib
from benchmarks.harness import timed
from benchmarks.inputs import ratings_of
from benchmarks.peers import Cflib, Cornac, LensKit, Surprise, myfm_sweeps

THESIS = (0.002, 0.03)  # η and λ
TARGET_RMSE = 0.850
BEST_BLEND = cflib.Blend(
    [cflib.BayesianMF(), cflib.Residual(cflib.GlobalEffects(), cflib.ItemKNN())]
)


def _frames(name):
    return [part.to_frame() for part in ratings_of(name).split(seed=0)]


def _rmse(predicted, probe):
    errors = np.clip(predicted, probe["rating"].min(), probe["rating"].max()) - probe["rating"]
    return float(np.sqrt(np.mean(np.square(errors.to_numpy(float)))))


def _race(work, data, contenders, epochs, rounds=5):
    """An epoch is the difference between a long fit and a fit of one epoch, per extra epoch."""
    train, probe = _frames(data)
    prepared = {name: each.prepare(train) for name, each in contenders.items()}
    seconds = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, each in contenders.items():
            if isinstance(each, Cflib):
                each.fit(prepared[name], 1)  # compiles, the first time
            fits = (timed(lambda n=n: each.fit(prepared[name], n)) for n in (1, epochs))
            seconds[name].append([row["seconds"] for _, row in fits])
    for name, each in contenders.items():
        epoch = statistics.median((long - one) / (epochs - 1) for one, long in seconds[name])
        whole = statistics.median(long for _, long in seconds[name])
        row = {"data": data, "contender": name, "rmse": _rmse(each.predict(probe), probe)}
        yield row | {"work": f"{work}: epoch", "seconds": epoch}
        yield row | {"work": f"{work}: fit of {epochs} epochs", "seconds": whole}


def svd_epochs(data, factors):
    contenders = {
        "cflib": Cflib(cflib.SVD(factors, *THESIS)),
        "cflib, 1 thread": Cflib(cflib.SVD(factors, *THESIS), cores=1),
        "Cornac": Cornac(factors, *THESIS),
        "Cornac, 1 thread": Cornac(factors, *THESIS, cores=1),
    }
    if data != "ml-1m":
        yield from _race(f"SVD, {factors} factors", data, contenders, epochs=6, rounds=3)
        return
    contenders["cflib SVD++"] = Cflib(cflib.SVDpp(factors, *THESIS))
    contenders["cflib SVD++, 1 thread"] = Cflib(cflib.SVDpp(factors, *THESIS), cores=1)
    yield from _race(f"SVD, {factors} factors", data, contenders, epochs=31)
    surprise = Surprise("SVD", n_factors=factors, lr_all=THESIS[0], reg_all=THESIS[1])
    yield from _race(f"SVD, {factors} factors", data, {"Surprise": surprise}, 31, rounds=1)


@contextmanager
def _one_core_busy():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            yield
        finally:
            spinner.kill()


def busy_core():
    model = cflib.SVD(30, *THESIS)
    contenders = {"cflib": Cflib(model), "cflib, 1 thread": Cflib(model, cores=1)}
    with _one_core_busy():
        yield from _race("SVD, 30 factors, one core busy", "ml-1m", contenders, epochs=61)


def svd_plus_plus():
    settings = {"n_factors": 30, "lr_all": THESIS[0], "reg_all": THESIS[1], "cache_ratings": True}
    contenders = {
        "cflib": Cflib(cflib.SVDpp(30, *THESIS)),
        "Surprise": Surprise("SVDpp", **settings),
    }
    yield from _race("SVD++, 30 factors", "ml-1m", contenders, epochs=3, rounds=1)


def to_target():
    """From a DataFrame to the target, with the fewest epochs that reach it.

    Each library's settings are the quickest that a small grid found on this same probe.
    """
    train, probe = _frames("ml-1m")
    for each, epochs in (
        (Cflib(cflib.SVD(30, regularization=0.01)), 6),
        (Cornac(32, 0.02, 0.03), 8),
        (Cornac(32, 0.02, 0.03, cores=1), 8),
        (Surprise("SVD", n_factors=32, lr_all=0.015, reg_all=0.03, init_std_dev=0.02), 10),
        (LensKit("ALS", embedding_size=32, regularization=0.08), 7),
    ):
        data, error = each.prepare(train), np.inf
        while error > TARGET_RMSE and epochs < 40:
            epochs += 1 + epochs // 16 * 7
            each.fit(data, epochs)
            error = _rmse(each.predict_quickly(probe), probe)
        row = {"data": "ml-1m", "contender": each.name, "rmse": error, "note": f"{epochs} epochs"}
        whole = timed(lambda: each.fit(each.prepare(train), epochs), 3)[1]
        fit = timed(lambda: each.fit(data, epochs), 3)[1]
        yield row | whole | {"work": f"DataFrame to RMSE {TARGET_RMSE}"}
        yield row | fit | {"work": f"DataFrame to RMSE {TARGET_RMSE}: the fit alone"}


def neighbours():
    train, probe = _frames("ml-1m")
    for work, ours, theirs in (
        ("item KNN", cflib.ItemKNN(), {"scorer": "item", "max_nbrs": 20}),
        ("user KNN", cflib.UserKNN(), {"scorer": "user", "max_nbrs": 30}),
    ):
        # LensKit fits on every core either way, and predicts on all of them or on one.
        for each, repeats in (
            (Cflib(ours), 5),
            (LensKit(**theirs), 1),
            (LensKit(**theirs, cores=1), 1),
        ):
            each.fit(each.prepare(train))  # compiles and imports
            fresh = [each.prepare(train) for _ in range(3)]
            fit = timed(lambda: each.fit(fresh.pop()), 3)[1]
            predicted, predict = timed(lambda: each.predict(probe), repeats)
            row = {"data": "ml-1m", "contender": each.name, "rmse": _rmse(predicted, probe)}
            both = {"seconds": fit["seconds"] + predict["seconds"]}
            yield row | fit | {"work": f"{work}: fit"}
            yield row | predict | both | {"work": f"{work}: fit and predict"}


def talk_models():
    """To be read beside LensKit's item KNN, from `neighbours`."""
    train, probe = ratings_of("ml-1m").split(seed=0)
    for work, model in (
        ("GlobalEffects: fit", cflib.GlobalEffects()),
        ("LearnedKNN: fit of 1 epoch", cflib.LearnedKNN(epochs=1)),
        ("FactorizedKNN, K = 16: fit of 1 epoch", cflib.FactorizedKNN(factors=16, epochs=1)),
        ("NAMF: fit with tuning", cflib.NAMF()),
    ):
        model.fit(train.take(slice(5000)))
        row = timed(lambda: model.fit(train.take(slice(None))), 3)[1]
        error = cflib.evaluate(model, probe)["rmse"]
        yield row | {"work": work, "data": "ml-1m", "contender": "cflib", "rmse": error}


def top_lists(factors):
    from implicit.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix
    from threadpoolctl import threadpool_limits

    train = ratings_of("ml-1m").split(seed=0)[0]
    matrix, users = csr_matrix(train.to_sparse()), np.arange(train.n_users)
    ours = cflib.SVD(factors, epochs=20).fit(train)
    row = {"work": f"top 10 for all, {factors} factors", "data": "ml-1m"}
    yield row | timed(ours.recommend, 11)[1] | {"contender": "cflib"}
    with threadpool_limits(1, "blas"):
        theirs = AlternatingLeastSquares(factors, iterations=3)
        theirs.fit(matrix, show_progress=False)
    times = []
    for blas_threads in (1, None):
        with threadpool_limits(blas_threads, "blas"):
            times.append(timed(lambda: theirs.recommend(users, matrix, N=10), 11)[1])
    yield row | min(times, key=lambda each: each["seconds"]) | {"contender": "implicit"}


def bayesian(seed):
    train, probe = ratings_of("ml-1m").split(seed=seed)
    row = {"data": f"ml-1m, seed {seed}"}
    curve = _myfm_curve(train, probe)
    for sweeps in (160, 512):
        reached = curve.loc[sweeps].to_dict()
        yield row | reached | {"work": f"{sweeps} sweeps", "contender": "myFM"}
    cflib.BayesianMF().fit(train.take(slice(5000)))
    for sweeps in (6, 7, 8, 10, 12, 14, 16, 20, 24, 32, 48, 64):
        model, timing = timed(lambda: cflib.BayesianMF(epochs=sweeps).fit(train))
        error = cflib.evaluate(model, probe)["rmse"]
        if error <= curve.loc[160, "rmse"]:
            break
    row |= {"contender": "cflib"}
    yield (
        row
        | timing
        | {"work": "to myFM's 160-sweep error", "rmse": error, "note": f"{sweeps} sweeps"}
    )
    for model in (cflib.BayesianMF(), BEST_BLEND):
        fitted, timing = timed(lambda: model.clone().fit(train))
        yield row | timing | {"work": repr(model), "rmse": cflib.evaluate(fitted, probe)["rmse"]}


def _myfm_curve(train, probe):
    """Time and error after each sweep. Scoring is not timed, and five sweeps are burn-in."""
    frame, total, rows = probe.to_frame(), np.zeros(len(probe)), []
    started = time.perf_counter()

    def watch(score):
        nonlocal started, total
        paused = time.perf_counter()
        kept = len(rows) + 1 - 5
        if kept > 0:
            total += score()
        rows.append({"seconds": paused - started, "rmse": _rmse(total / max(kept, 1), frame)})
        started += time.perf_counter() - paused

    myfm_sweeps(train, probe, sweeps=512, rank=32, watch=watch)
    return pd.DataFrame(rows, index=range(1, len(rows) + 1))
