# %% [markdown]
# # Can neighbours improve a factorisation?
#
# A matrix factorisation sums up each user and item in a few numbers. It sees broad tastes, and can
# miss a close tie such as that between a film and its sequel.
#
# A neighbourhood model sees such ties, but you have seldom rated a film's closest neighbours. The
# talk (Töscher, Jahrer and Legenstein 2008) joins the two in *neighbourhood-aware matrix
# factorisation* (NAMF): always use the best neighbours, and let the factorisation fill the gaps.

# %% tags=["parameters"]
profile = "quick"  # smoke, quick or full
datasets = None  # names or files; by default the book's own
models = None  # others to add, such as "svdpp" or "mine.py:MyModel"
seeds = 0  # several show the spread
factors = None  # the numbers of factors K; by default the profile's

# %%
import cflib
from cflib.report import experiment_pages as pages
from cflib.report import findings, page, talk_pages
from cflib.study import talk
from cflib.study.scorecard import claims_of

setup = talk_pages.begin(profile, datasets, models, seeds)

# %% [markdown]
# ## The model
#
# **The factorisation.** Train an [SVD](algorithms.ipynb) with $K$ factors, and call its
# prediction $m_{ui}$.
#
# **The neighbours.** For each item $i$, list the $J = 50$ items with the highest shrunk
# correlation. If $\rho_{ij}$ is Pearson's correlation over $n_{ij}$ common raters, neighbour $j$
# gets the weight
#
# $$c_{ij} = \sigma\!\left(s\, \frac{n_{ij}\, \rho_{ij}}{n_{ij} + \alpha} - b\right)^{\gamma},
# \qquad \sigma(x) = \frac{1}{1 + e^{-x}}.$$
#
# The shrinkage $\alpha$ distrusts thin correlations, while $s$, $b$ and $\gamma$ set how sharply
# the best neighbours stand out. The item side then predicts
#
# $$\hat r^{\text{item}}_{ui} = \frac{\sum_j c_{ij}\, \tilde r_{uj}}{\sum_j c_{ij}},$$
#
# where $\tilde r_{uj}$ is the rating if it is known, and $m_{uj}$ if not. The user side mirrors
# this with each user's 50 best neighbours, and four parameters of its own.
#
# **The mix.** Each of the three predictions counts by the evidence behind it:
#
# $$\hat r_{ui} = \frac{w\, m_{ui} + w_{\text{item}}\, \hat r^{\text{item}}_{ui}
# + w_{\text{user}}\, \hat r^{\text{user}}_{ui}}{w + w_{\text{item}} + w_{\text{user}}},$$
#
# $$w = S^{\delta}, \qquad
# w_{\text{item}} = \beta_{\text{item}}\, S_{\text{item}}^{\delta_{\text{item}}}, \qquad
# w_{\text{user}} = \beta_{\text{user}}\, S_{\text{user}}^{\delta_{\text{user}}}.$$
#
# The *support* $S$ is the smaller of the user's and the item's rating count. $S_{\text{item}}$ and
# $S_{\text{user}}$ count the neighbours whose rating is really known. Each $\beta$ sets a side's
# share, and each $\delta$ how quickly trust grows with the evidence.
#
# That makes 13 parameters. NAMF tunes them by [coordinate search](tuning.ipynb) on validation
# data.
#
# ### Our choices
#
# The talk does not say which values are correlated. We use what the user and item biases leave,
# and pick the lists once, at $\alpha = 100$.
#
# We also offer a second form. In the talk's, a poor film with excellent neighbours is pulled up
# toward them. The *centred* form passes on only what the factorisation missed:
#
# $$\hat r^{\text{item}}_{ui} = m_{ui}
# + \frac{\sum_j c_{ij}\, (\tilde r_{uj} - m_{uj})}{\sum_j c_{ij}}.$$
#
# It is the library's default, and what "NAMF" alone means below.

# %%
centred = cflib.NAMF(factors=50, neighbors=50)
as_in_the_talk = cflib.NAMF(factors=50, neighbors=50, center=False)

# %% [markdown]
# ## Against plain SVD
#
# Perhaps the neighbours only make up for a factorisation that is too small. If so, their gain
# should vanish as $K$ grows. Each NAMF below contains exactly the SVD that it is compared with.

# %%
fits = talk.namf(setup, factors)

# %% tags=["nbval-ignore-output"]
pages.figures(
    pages.with_record(fits, "namf", setup),
    talk_pages.by_factors,
    "namf",
    caption="Error and fitting time against the number of factors, on {data}.",
    alt="Two line charts: RMSE and seconds against the number of factors, for SVD and both forms "
    "of NAMF.",
)

# %% [markdown]
# The time need not rise with $K$. An epoch of a small factorisation is cheap, but it is slow to
# overfit, so the validation data may let it run for many more of them.

# %%
pages.table(
    talk_pages.beside_quoted(fits, "factors", {talk.TALK_NAMF: talk.QUOTED_NAMF}),
    "errors",
    "RMSE on the probe, by the number of factors. The last row is quoted from the talk and is on "
    "other data, so compare its trend and not its level.",
)

# %% [markdown]
# ## Who gains?
#
# With few ratings, the factorisation knows little about a user or item. But then the correlations
# are thin too, and few neighbours have been rated. To see which matters more, we split the probe
# by the support $S$.

# %%
talk_pages.show_support(fits)

# %% [markdown]
# ## The final blend
#
# Models that err in different ways can correct each other. The talk ends with a linear blend of
# its models, which it reports as 6.25% better than Netflix's own system.
#
# Ours has six members: SVD, SVD++, NAMF, and three neighbourhood models on what 14 global effects
# leave. These are `ItemKNN`, and the [learned item similarities and factorised user
# similarities](learned_similarities.ipynb). The weights are fitted on validation ratings that no
# member has seen, and the members are then refitted. A smaller one looks like this:

# %%
blend = cflib.Blend([cflib.NAMF(), cflib.Residual(cflib.GlobalEffects(), cflib.ItemKNN())])

# %%
talk_pages.show_blend(fits)

# %% [markdown]
# A weight says what a member adds to the others, not how good it is. It can be negative, as when
# one member contains another. Where the data has times, the global effects use them and the factor
# models do not, which is one source of the blend's gain.
#
# ## What it means
#
# Brackets hold a 95% interval over users; [the scorecard](conclusion.ipynb) explains the verdicts.

# %%
findings.show(claims_of("namf"), fits, setup)

# %% [markdown]
# ## Exercises
#
# **Exercise 1.** A user has rated none of a film's 50 neighbours, and none of that user's 50
# neighbours has rated the film. What does NAMF predict?
#
# <details><summary>Solution</summary>
#
# Both $S_{\text{item}}$ and $S_{\text{user}}$ are 0, so both sides have no weight, and the
# prediction is the factorisation's $m_{ui}$.
#
# </details>
#
# **Exercise 2.** How much memory do the lists take for Netflix's 480,000 users and 17,770 films?
# Each entry holds a neighbour, a correlation and a support, at four bytes each. Compare that with
# one correlation for every pair of users.

# %% tags=["solution"]
users, items = 480_000, 17_770
page.say(
    "The lists take {lists:.1f} GB, and the pairs would take {pairs:.0f} GB. So `NAMF` computes "
    "16 users' correlations at a time, keeps the best 50 for each, and drops the rest.",
    lists=(users + items) * 50 * 12 / 1e9,
    pairs=users * (users - 1) / 2 * 4 / 1e9,
)

# %%
page.end()
