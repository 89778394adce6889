# %% [markdown]
# # The error tables
#
# Appendix A of the thesis prints the best error of four factor models on three datasets. This
# chapter asks two things of it. Do we get the same numbers? And how much do they owe to having been
# chosen on the very ratings that they are measured on?

# %% tags=["parameters"]
profile = "quick"  # smoke, quick or full
datasets = None  # names or files; by default the book's own
models = None  # some of this chapter's models, or others to add, such as "mine.py:MyModel"
seeds = 0  # several show the spread
penalties = None  # the values of λ; by default the profile's

# %%
from cflib.report import experiment_pages as pages
from cflib.report import findings, page
from cflib.study import experiments
from cflib.study.bootstrap import interval
from cflib.study.scorecard import claims_of
from cflib.study.tables import draws, gain, select

setup = pages.begin(profile, datasets, models, seeds, "thesis", "four of the eight values of λ")

# %% [markdown]
# ## Method
#
# Each model has $N = 30$ features. Two things remain to be chosen for each measure: the
# regularisation $\lambda$ and the epoch at which to stop.
#
# **The thesis's protocol** takes whichever are best on the probe. These are the ringed points in
# [the chapter on regularisation](regularization.ipynb).
#
# **The leak-free protocol** cuts a tenth of the training set off as validation data, and chooses on
# that. It tries the values of $\lambda$ in rising order, until one improves no measure. It then
# trains again on the whole training set with its choices, and only then looks at the probe.

# %%
fits = experiments.error_tables(setup, penalties)

# %% [markdown]
# ## Result
#
# The thesis's probe is a random tenth that we cannot recover, so the last digits cannot match.
# Lower is better, but for AUC. RankSVD predicts no ratings, so it has no RMSE or MAE.

# %%
pages.error_tables(pages.with_record(fits, "error_tables", setup))

# %% [markdown]
# ## What it means
#
# A cell counts as reproduced if it is at most 1% worse than printed. Brackets hold a 95% interval
# over users; [the scorecard](conclusion.ipynb) explains the verdicts.

# %%
findings.show(claims_of("error_tables"), fits, setup)

# %% [markdown]
# Now the price of honesty. Choosing on the probe can only help, since it picks the best of the very
# values that we report. But two choices give it little room.

# %%
gaps = pages.protocol_gaps(fits)
pages.table(gaps, "protocol-gaps", "How much worse the leak-free result is, in per cent.", ".2f")
page.say(
    "Choosing on the probe flatters the results by {median:.2f}% in the median cell, and by "
    "{most:.2f}% at most.",
    median=gaps.stack().median(),
    most=gaps.stack().max(),
)

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** When would choosing on the probe mislead much more than it does here?
#
# <details><summary>Solution</summary>
#
# When the probe is small, or the choices are many. The best of many noisy scores is partly the
# luckiest. A dozen tuned parameters, or the weights of a large blend, can fit the accidents of a
# few thousand ratings. One $\lambda$ and one epoch cannot fit those of a hundred thousand.
#
# </details>
#
# **Exercise 2.** Compare the uncertainty of SVD's AUC with that of its lead over SVD++. Why is one
# interval narrower?

# %% tags=["solution"]
for dataset in setup.data:
    rows = select(fits, dataset=dataset, protocol="leak-free", measure="auc")
    svd, svdpp = (select(rows, model=model) for model in ("SVD", "SVD++"))
    if len(svd) and len(svdpp):
        page.say(
            "On {dataset}, SVD has an AUC of {alone:.4f}, and a lead of {lead:+.4f}.",
            dataset=dataset,
            alone=interval(draws(svd)),
            lead=gain(svd, over=svdpp),
        )
page.say(
    "Some users are hard to predict, and they are hard for both models. Resampling the same users "
    "for both cancels that luck, which is why this book compares models in pairs."
)

# %%
page.end()
