# %% [markdown]
# # What does noise do?
#
# Ask someone to rate the same film twice, and you may get two answers. A rating is an opinion plus
# *observation noise*, and no model can predict the noise.
#
# Some models might be misled by it more than others. This chapter reruns section 6.6 of the thesis,
# and asks whether the amount of noise should change which model you choose.

# %% tags=["parameters"]
profile = "quick"  # smoke, quick or full
datasets = None  # names or files to add noise to; by default synthetic ratings
models = None  # some of this chapter's models, or others to add, such as "mine.py:MyModel"
seeds = 0  # several show the spread
protocol = "thesis"  # choose on the probe, as the thesis does, or "leak-free"
variances = None  # the values of σ²; by default the profile's
size = None  # the number of synthetic ratings; by default the profile's

# %%
from cflib.report import experiment_figures, findings, page
from cflib.report import experiment_pages as pages
from cflib.study import experiments
from cflib.study.scorecard import claims_of
from cflib.study.tables import select, wide

lacks = "three of the six noise levels, half of the ratings and half of the tuning"
setup = pages.begin(profile, datasets or [], models, seeds, protocol, lacks)

# %% [markdown]
# ## Method
#
# Real datasets hold one rating for each pair, so their noise is unknown. We start instead from
# 2,000,000 noiseless [synthetic](datasets.ipynb) ratings by 5,000 users of 1,000 items, and observe
#
# $$r_{ui} = s_{ui} + \sigma\, z_{ui}.$$
#
# Here $s_{ui}$ is the true opinion, with a variance of about 1, and $z_{ui}$ is a standard normal
# draw. The noise variance $\sigma^2$ runs from 0 to 1, in the training set and the probe alike.
# Every level uses the same draws, and the same threshold for a high rating. If you name `datasets`,
# the noise is added to their ratings instead.
#
# The models are SVD and AFM with $N = 30$ features and regularisation $\lambda = 0.01$ (our
# choice), and the three KNNs of [the previous chapter](fill_rate.ipynb). KNN V2 is tuned for each
# measure and level. The synthetic matrix has rank 48, which 30 features cannot hold, so even
# without noise some error remains.

# %%
fits = experiments.observation_noise(setup, variances, size)

# %% [markdown]
# ## Result

# %%
pages.figures(
    fits,
    lambda rows: experiment_figures.sweep(rows, "variance"),
    "noise",
    caption="The four measures against the noise variance, on {data} ratings (thesis figure 6.15).",
    alt="Four line charts: RMSE, MAE, AUC and AR against the noise variance, with a line for each "
    "model.",
)

# %% [markdown]
# ## What it means
#
# The thesis concludes that noise costs all models the same. We take "the same" to mean within a
# quarter of their mean loss. Brackets hold a 95% interval over users;
# [the scorecard](conclusion.ipynb) explains the verdicts.

# %%
findings.show(claims_of("observation_noise"), fits, setup)

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** Suppose that noise did not disturb training at all. Would the RMSE of a good model
# and of a poor one rise by the same amount?
#
# <details><summary>Solution</summary>
#
# No. The probe's noise is independent of the prediction, so it adds $\sigma^2$ to the *squared*
# error. An RMSE of $e$ becomes $\sqrt{e^2 + \sigma^2}$. At $\sigma^2 = 1$, an RMSE of 0.3 rises by
# 0.74 and one of 0.9 by only 0.45. So the better model looks more sensitive, although neither has
# changed.
#
# </details>
#
# **Exercise 2.** Take that effect out. Estimate each model's error against the true opinions, as
# $\sqrt{\text{RMSE}^2 - \sigma^2}$. What remains is the damage that noise does to training.

# %% tags=["solution"]
rmse = wide(select(fits, measure="rmse"), by=["dataset", "model", "variance"])["rmse"].unstack()
true_error = (rmse**2 - rmse.columns).clip(lower=0) ** 0.5
true_error.columns = [f"σ² = {variance:g}" for variance in rmse.columns]
pages.table(true_error, "true-error", "RMSE against the ratings before noise was added.", ".3f")

# %%
page.end()
