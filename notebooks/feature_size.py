# %% [markdown]
# # How many features?
#
# The feature size $N$ is the length of the vector that describes each user and item. A longer one
# can express more tastes, but it takes more time and memory, and more ratings to pin down.
#
# This chapter reruns section 6.3 of the thesis. Do more features always help, and what do they
# cost?

# %% tags=["parameters"]
profile = "quick"  # smoke, quick or full
datasets = None  # names or files; by default the book's own
models = None  # some of this chapter's models, or others to add, such as "mine.py:MyModel"
seeds = 0  # several show the spread
protocol = "thesis"  # choose on the probe, as the thesis does, or "leak-free"
factors = None  # the values of N; by default the profile's

# %%
from cflib.report import experiment_figures, findings, page
from cflib.report import experiment_pages as pages
from cflib.study import experiments
from cflib.study.scorecard import claims_of
from cflib.study.tables import select, wide

setup = pages.begin(profile, datasets, models, seeds, protocol, "N = 40 to 90")

# %% [markdown]
# ## Method
#
# We train the four factor models with $N = 10, 20, \dots, 100$, and otherwise as in
# [the previous chapter](regularization.ipynb): each measure is read at its own best epoch.
#
# The regularisation $\lambda$ stays at the value that the thesis found best for $N = 30$. A dataset
# that the thesis did not use gets the values of MovieLens 1M.
#
# | $\lambda$ (quoted) | SVD | AFM | RankSVD | SVD++ |
# |---|---|---|---|---|
# | MovieLens 1M | 0.03 | 0.02 | 0 | 0.04 |
# | Jester | 0.06 | 0.04 | 0 | 0.12 |
# | Netflix | 0.02 | 0.02 | 0.01 | 0.02 |

# %%
fits = experiments.feature_size(setup, factors)

# %% [markdown]
# ## Result

# %%
pages.figures(
    pages.with_record(fits, "feature_size", setup),
    lambda rows: experiment_figures.sweep(rows, "factors", timed=True, optima=True),
    "feature-size",
    caption="The four measures against the feature size on {data}, and the training time up to "
    "the best epoch (thesis figures 6.5 to 6.8). Rings mark the optima.",
    alt="Six line charts for {data}: RMSE, MAE, AUC, AR and two training times against the number "
    "of features, with a line for each model and a ring around its best value.",
)

# %%
pages.table(pages.optima(fits, "factors"), "optima", "Each measure's best value, at its N.")

# %%
for (dataset, model), auc in select(fits, measure="auc").groupby(["dataset", "model"])["value"]:
    if auc.count() > len(setup.seeds) and auc.max() - auc.min() < 1e-4:
        page.say(
            "On {dataset}, {model} has the same AUC at every N. That is the mark of features that "
            "never grew from their tiny starting values, which leaves only the biases.",
            dataset=dataset,
            model=model,
        )

# %% [markdown]
# ## What it means
#
# Training time is the time for an epoch multiplied by the number of epochs, so the thesis makes a
# claim about each. Our kernels work on 16 numbers at once, two of which hold the biases, so the
# time for an epoch climbs in steps: after $N = 14$, $30$, $46$ and so on. A verdict on time is
# therefore about our code on this machine, and a busy machine can change it.
#
# Brackets hold a 95% interval over users; [the scorecard](conclusion.ipynb) explains the verdicts.

# %% tags=["nbval-ignore-output"]
findings.show(claims_of("feature_size"), fits, setup)

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** With $N = 100$, SVD has about as many parameters as MovieLens 1M has ratings. Why
# does it not simply memorise them?
#
# <details><summary>Solution</summary>
#
# There are $(6{,}040 + 3{,}706) \times 101 \approx 984{,}000$ parameters, but they are not all in
# use. They start near zero, and strong patterns grow first. Regularisation holds the weak ones
# down, and we stop before the rest have grown. So $N$ is a ceiling on the model's complexity;
# $\lambda$ and the number of epochs decide how much of it is reached.
#
# </details>
#
# **Exercise 2.** You can afford to lose 0.002 of AUC. What is the smallest $N$ for each model?

# %% tags=["solution"]
auc = wide(select(fits, measure="auc"), by=["dataset", "model", "factors"])["auc"]
enough = auc[auc >= auc.groupby(["dataset", "model"]).transform("max") - 0.002]
smallest = enough.reset_index().groupby(["dataset", "model"])["factors"].min()
pages.table(smallest.to_frame("N"), "enough", "The smallest N within 0.002 of the best AUC.", ".0f")

# %%
page.end()
