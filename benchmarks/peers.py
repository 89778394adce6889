"""Other libraries, each driven its own fastest way, on every core.

`prepare` turns a frame into the library's own form, `fit` trains on that, and `predict` scores
the probe's frame.
"""

import os

import numpy as np
import pandas as pd
import scipy.sparse as sp

import cflib
from cflib.runtime.parallel import thread_count, threads

CORES = thread_count()


class Contender:
    library, cores = "", CORES

    @property
    def name(self):
        return self.library if self.cores == CORES else f"{self.library}, {self.cores} thread"

    def predict_quickly(self, probe):
        """For when only the error matters, and not the time that predicting takes."""
        return self.predict(probe)


class Cflib(Contender):
    library = "cflib"

    def __init__(self, model, cores=CORES):
        self.model, self.cores = model, cores

    def prepare(self, frame):
        return cflib.Ratings.from_frame(frame)

    def fit(self, data, epochs=None):
        with threads(self.cores):
            self.fitted = self.model.clone(**({"epochs": epochs} if epochs else {})).fit(data)

    def predict(self, probe):
        return self.fitted.predict(probe["user"], probe["item"], probe.get("time"))


class Cornac(Contender):
    library = "Cornac"

    def __init__(self, factors, learning_rate, regularization, cores=CORES):
        self.cores = cores
        self.settings = {"k": factors, "learning_rate": learning_rate, "lambda_reg": regularization}

    def prepare(self, frame):
        from cornac.data import Dataset

        rows = zip(*(frame[column].tolist() for column in ("user", "item", "rating")), strict=True)
        return Dataset.from_uir(list(rows))

    def fit(self, data, epochs):
        from cornac.models import MF

        # A seed would make it use one thread.
        self.fitted = MF(max_iter=epochs, num_threads=self.cores, seed=None, **self.settings).fit(
            data
        )

    def predict(self, probe):
        model = self.fitted
        users, items = (
            probe[column].map(codes).fillna(-1).to_numpy(int)
            for column, codes in (("user", model.uid_map), ("item", model.iid_map))
        )
        factors, biases = (model.u_factors, model.i_factors), (model.u_biases, model.i_biases)
        return model.global_mean + _factor_scores(users, items, factors, biases)


class Surprise(Contender):
    """It has no threads."""

    library = "Surprise"

    def __init__(self, algorithm, **settings):
        self.algorithm, self.settings = algorithm, settings

    def prepare(self, frame):
        from surprise import Dataset, Reader

        reader = Reader(rating_scale=(frame["rating"].min(), frame["rating"].max()))
        return Dataset.load_from_df(frame[["user", "item", "rating"]], reader).build_full_trainset()

    def fit(self, data, epochs):
        import surprise

        algorithm = getattr(surprise, self.algorithm)
        self.fitted = algorithm(n_epochs=epochs, random_state=0, **self.settings).fit(data)

    def predict(self, probe):
        pairs = zip(probe["user"].tolist(), probe["item"].tolist(), strict=True)
        return np.array([self.fitted.predict(user, item).est for user, item in pairs])


class LensKit(Contender):
    library = "LensKit"

    def __init__(self, scorer, cores=CORES, **settings):
        os.environ["LK_NUM_THREADS"] = str(CORES)
        self.scorer, self.cores, self.settings = scorer, cores, settings

    def prepare(self, frame):
        from lenskit.data import from_interactions_df

        names = {"user": "user_id", "item": "item_id", "rating": "rating"}
        return from_interactions_df(frame[list(names)].rename(columns=names))

    def fit(self, data, epochs=None):
        from lenskit.als import BiasedMFScorer
        from lenskit.knn import ItemKNNScorer, UserKNNScorer
        from lenskit.pipeline import predict_pipeline

        scorer = {"ALS": BiasedMFScorer, "item": ItemKNNScorer, "user": UserKNNScorer}[self.scorer]
        settings = self.settings | ({"epochs": epochs} if epochs else {})
        self.fitted = predict_pipeline(scorer(**settings))
        self.fitted.train(data)

    def predict(self, probe):
        from lenskit import batch
        from lenskit.data import ItemListCollection

        pairs = probe[["user", "item"]].add_suffix("_id")
        queries = ItemListCollection.from_df(pairs, "user_id")
        scored = batch.predict(self.fitted, queries, n_jobs=self.cores).to_df()
        return pairs.merge(scored, how="left")["score"].to_numpy()

    def predict_quickly(self, probe):
        model = self.fitted.component("scorer")
        users = model.users.numbers(probe["user"].to_numpy(), missing="negative")
        items = model.items.numbers(probe["item"].to_numpy(), missing="negative")
        factors = model.user_embeddings, model.item_embeddings
        biases = model.bias.user_biases, model.bias.item_biases
        return model.bias.global_bias + _factor_scores(users, items, factors, biases)


def _factor_scores(users, items, factors, biases):
    """A negative code is unknown, and adds nothing."""
    products = np.einsum("ij,ij->i", factors[0][users], factors[1][items])
    known_user, known_item = users >= 0, items >= 0
    return known_user * (biases[0][users] + known_item * products) + known_item * biases[1][items]


def myfm_sweeps(train, probe, sweeps, rank, watch):
    """Bayesian timeSVD++ flipped in myFM, which has no threads: the day, and both sides' implicit
    feedback. `watch(score)` is called after each sweep, with a function that scores the probe."""
    import myfm

    rated = train.to_sparse()
    rated.data[:] = 1

    def side(pattern):
        weights = sp.diags(np.maximum(pattern.sum(axis=1), 1) ** -0.5)
        return sp.hstack([sp.eye(pattern.shape[0]), weights @ pattern], format="csr", dtype=float)

    features = side(rated), side(rated.T)
    days = pd.Index(np.unique(np.concatenate([train.times, probe.times]) // 86_400))

    def design(ratings):
        day = sp.eye(len(days), format="csr")[days.get_indexer(ratings.times // 86_400)]
        owners = zip((ratings.users, ratings.items), features, strict=True)
        return day, [myfm.RelationBlock(codes.tolist(), block) for codes, block in owners]

    (day, blocks), probe_design = design(train), design(probe)

    def callback(sweep, sample, hyper, history):
        watch(lambda: sample.predict_score(*probe_design))
        return False, None

    groups = [len(days), train.n_users, train.n_items, train.n_items, train.n_users]
    myfm.MyFMRegressor(rank=rank).fit(
        day,
        train.values.astype(float),
        blocks,
        n_iter=sweeps,
        n_kept_samples=1,
        group_shapes=groups,
        callback=callback,
    )
