import importlib
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import taste_ratings
from study_models import ItemMeans, Overshoot

import cflib
from cflib.metrics.tally import MAIN_MEASURES, as_loss
from cflib.runtime.parallel import threads
from cflib.study import cache, local
from cflib.study.fingerprint import job_key
from cflib.study.fitting import Cancelled, perform
from cflib.study.jobs import Job, Split, Tuning, grid, sample_users
from cflib.study.runner import run, tidy
from cflib.study.tables import best, gain, select, wide


@pytest.fixture(autouse=True)
def fits_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path)
    monkeypatch.delenv("CFLIB_SCHEDULER", raising=False)
    return tmp_path / "fits"


@pytest.fixture
def performed(monkeypatch):
    names = []

    def counted(job, cancelled=None):
        names.append(job.name)
        return perform(job, cancelled)

    monkeypatch.setattr(local, "perform", counted)
    return names


@pytest.fixture(scope="module")
def data(split):
    return Split("tastes", 0, *split)


def values(fits, column="value"):
    return dict(zip(fits["measure"], fits[column], strict=True))


def curve(train, held, epochs=30):
    fitted = (Overshoot(epochs=epoch).fit(train) for epoch in range(1, epochs + 1))
    return pd.DataFrame([cflib.evaluate(model, held) for model in fitted], range(1, epochs + 1))


def test_a_plain_job_gives_what_evaluate_gives(data):
    expected = cflib.evaluate(ItemMeans().fit(data.train), data.probe)
    assert values(run([Job("means", ItemMeans(), data)])) == pytest.approx(expected)


def test_one_fit_finds_each_measures_optimum_and_then_stops(data):
    fits = run([Job("grow", Overshoot(), data, protocol="thesis", patience=5)], steps=True)
    expected = curve(data.train, data.probe)
    for measure in MAIN_MEASURES:
        row = select(fits, measure=measure).iloc[0]
        assert row.epoch == as_loss(measure, expected[measure]).idxmin()
        assert row.value == pytest.approx(expected[measure][row.epoch])
    assert fits["step"].max() == select(fits)["epoch"].max() + 5


def test_a_flat_start_is_not_taken_for_a_turn(data):
    models = {"prompt": Overshoot(), "late": Overshoot(delay=20)}
    fits = run(grid(models, [data], protocol="thesis", patience=5))
    prompt, late = (select(fits, model=name, measure="rmse").iloc[0] for name in models)
    assert (late.value, late.epoch) == (prompt.value, prompt.epoch + 20)


def test_the_leak_free_protocol_chooses_on_validation_data_and_refits(data):
    job = Job("grow", Overshoot(), data, patience=5)
    row = select(run([job]), measure="rmse").iloc[0]
    on_validation = curve(*data.train.split_validation())["rmse"]
    assert (row.epoch, row.criterion) == pytest.approx(
        (on_validation.idxmin(), on_validation.min())
    )
    assert row.value == pytest.approx(curve(data.train, data.probe)["rmse"][row.epoch])


@pytest.mark.parametrize("options", [{"patience": 5}, {"tuning": Tuning(budget=8)}])
def test_only_the_thesis_protocol_is_steered_by_the_probe(data, options):
    flipped = replace(data, probe=replace(data.probe, values=6 - data.probe.values))
    model = Overshoot() if "patience" in options else ItemMeans()

    def choices(split, protocol):
        fits = run([Job("model", model, split, protocol=protocol, **options)])
        return fits[["epoch", "chosen"]].to_csv()

    assert choices(data, "leak-free") == choices(flipped, "leak-free")
    assert choices(data, "thesis") != choices(flipped, "thesis")


def test_a_tuned_jobs_trace_ends_at_its_result(data):
    job = Job("tuned", ItemMeans(), data, protocol="thesis", tuning=Tuning(budget=8))
    fits = run([job], steps=True)
    for measure, value in values(select(fits)).items():
        trace = fits[fits["step"].notna() & (fits["measure"] == measure)]["value"]
        assert as_loss(measure, trace).min() == pytest.approx(as_loss(measure, value))


def test_a_diverged_point_is_recorded_and_the_rest_go_on(data):
    models = {"wild": Overshoot(rate=np.inf), "tame": Overshoot()}
    fits = run(grid(models, [data], protocol="thesis", patience=3))
    assert set(select(fits, model="wild")["status"]) == {"diverged"}
    assert wide(fits).notna().sum(axis=1).tolist() == [0, 4]
    assert set(best(fits, by=["dataset"])["model"]) == {"tame"}
    assert np.isnan(gain(*(select(fits, model=name, measure="mae") for name in models)).estimate)


def test_an_overflow_spoils_a_fit_only_before_its_optimum(data):
    models = {"never": Overshoot(), "late": Overshoot(overflow=25), "early": Overshoot(overflow=4)}
    table = wide(run(grid(models, [data], protocol="thesis", patience=30))).loc["tastes"]
    assert table.loc["late"].tolist() == table.loc["never"].tolist()
    assert table.loc["early"].isna().all()


def test_fits_are_shared_whatever_they_are_called(data, performed):
    first = run([Job("a", ItemMeans(), data), Job("b", ItemMeans(), data)])
    copy = Split("renamed", 0, *taste_ratings().split(probe=0.2, seed=0))
    again = run([Job("c", ItemMeans(), copy, labels={"x": 1})])
    assert len(performed) == 1
    assert values(again, "seconds") == values(first, "seconds")


def test_the_key_follows_everything_that_matters(data):
    job = Job("m", ItemMeans(), data)
    long = np.zeros(5000)
    others = [
        replace(job, model=ItemMeans(6.0)),
        replace(job, model=ItemMeans(long)),
        replace(job, model=ItemMeans(np.where(np.arange(5000) == 2500, 1, long))),
        replace(job, model=cflib.Residual(ItemMeans(), ItemMeans())),
        replace(job, model=cflib.Residual(ItemMeans(), ItemMeans(6.0))),
        replace(job, protocol="thesis"),
        replace(job, patience=3),
        replace(job, tuning=Tuning()),
        replace(job, tuning=Tuning(budget=3)),
        replace(job, split=replace(data, seed=1)),
        replace(job, split=replace(data, train=data.train.take(slice(1, None)))),
        replace(job, split=replace(data, probe=data.probe.take(slice(1, None)))),
    ]
    keys = {job_key(each) for each in [job, *others]}
    assert None not in keys
    assert len(keys) == 1 + len(others)


@pytest.mark.parametrize("imports", ["import my_helper", "lazy import my_helper, not_installed"])
def test_an_edit_to_a_users_model_or_its_helper_is_never_served_stale(
    imports, data, tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    source = (
        f"import cflib\n{imports}\n"
        "class Flat(cflib.Model):\n"
        "    def learn(self, train, guide): pass\n"
        "    def score(self, users, items, times): return my_helper.LEVEL + {} + 0 * users\n"
    )
    for shift, level in [(0, 2), (1, 2), (1, 3)]:
        (tmp_path / "my_flat.py").write_text(source.format(shift), encoding="utf-8")
        (tmp_path / "my_helper.py").write_text(f"LEVEL = {level}", encoding="utf-8")
        for name in ("my_flat", "my_helper"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        fits = run([Job("flat", importlib.import_module("my_flat").Flat(), data)])
        assert values(fits)["mae"] == pytest.approx(abs(data.probe.values - shift - level).mean())


def test_a_model_without_a_file_is_fitted_afresh(data, performed):
    class Typed(ItemMeans):
        pass

    for _ in range(2):
        run([Job("typed", Typed(), data)])
    assert performed == ["typed", "typed"]


def test_a_broken_run_resumes_and_a_damaged_entry_is_redone(data, performed, fits_folder):
    good = grid({"a": ItemMeans(1), "b": ItemMeans(2)}, [data])
    with threads(1), pytest.raises(TypeError) as raised:
        run([*good, Job("broken", ItemMeans("much"), data)])
    assert "broken on tastes" in raised.value.__notes__[0]
    performed.clear()
    expected = wide(run(good))
    assert performed == []
    damaged = fits_folder / f"{job_key(good[1])}.json"
    damaged.write_bytes(damaged.read_bytes()[:500])
    pd.testing.assert_frame_equal(wide(run(good)), expected)
    assert performed == ["b"]


def test_two_runs_at_once_and_side_by_side_give_the_serial_results(data, fits_folder):
    jobs = grid({f"m{k}": ItemMeans(k, pause=0.01) for k in range(6)}, [data])

    def on_threads(count):
        with threads(count):
            return run(jobs)

    serial = on_threads(1)
    for file in fits_folder.iterdir():
        file.unlink()
    with ThreadPoolExecutor(2) as pool:
        for fits in pool.map(on_threads, [2, 3]):
            assert np.array_equal(np.stack(fits["draws"]), np.stack(serial["draws"]))
            assert fits["side_by_side"].all()
    assert not serial["side_by_side"].any()
    assert len(list(fits_folder.iterdir())) == len(jobs)


def test_an_interrupted_fit_gives_up_at_its_next_epoch(data):
    cancelled = threading.Event()
    cancelled.set()
    with pytest.raises(Cancelled):
        perform(Job("long", Overshoot(epochs=10**9), data), cancelled)


def item_count(model, split):
    return {"items": len(model.means_), "first": model.means_[:2]}


def test_extras_come_back_and_stay_out_of_the_tidy_table(data):
    fits = run([Job("means", ItemMeans(), data, extra=item_count)])
    first = ItemMeans().fit(data.train).means_[:2].tolist()
    assert fits["extra"][0] == {"items": 50, "first": first}
    assert not {"extra", "draws"} & set(tidy(fits))


def test_a_sample_keeps_whole_users(ratings):
    part, whole = sample_users(ratings, 200).to_frame(), ratings.to_frame()
    assert 200 <= len(part) < 200 + ratings.user_counts.max()
    assert part.equals(whole[whole["user"].isin(part["user"])].reset_index(drop=True))
