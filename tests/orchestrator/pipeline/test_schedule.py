from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from containers.protocol import Stage
from orchestrator.pipeline.run import Attempt, Phase, Progress, Run, RunKey
from orchestrator.pipeline.schedule import Standing, schedule, standing


def run(number, repo="a/a", phase=Phase.WAITING, **fields):
    return Standing(
        key=RunKey("forgejo", repo, number),
        epoch=1,
        phase=phase,
        **{"since": number, "base": "main"} | fields,
    )


def granted(active, capacity, served=None, now=1000):
    return [item.key.number for item in schedule(active, capacity, served or {}, now)]


def test_runs_nearer_the_end_go_first_and_then_the_oldest():
    assert granted([run(1), run(2, progress=3), run(3)], 2) == [2, 1]


def test_a_busy_repository_does_not_keep_another_out():
    busy = [run(1, phase=Phase.RUNNING), run(2, progress=3), run(3)]
    assert granted([*busy, run(9, "b/b")], 2) == [9]


def test_repositories_take_turns_at_a_single_slot():
    assert granted([run(1), run(2), run(9, "b/b")], 1, {"forgejo:a/a": 50}) == [9]


def test_a_spent_quota_holds_every_agent_but_no_gate():
    active = [run(1, needs_model=True, paused_until=2000), run(2, needs_model=True), run(3)]
    assert granted(active, 5) == [3]
    assert granted(active, 5, now=2001) == [1, 2, 3]


def test_a_spent_daily_budget_holds_only_that_repositorys_agents():
    active = [run(1, needs_model=True), run(2), run(3, "b/b", needs_model=True)]
    assert [item.key.number for item in schedule(active, 5, {}, 0, {"forgejo:a/a"})] == [2, 3]


def test_one_merge_at_a_time_for_each_base():
    queued = {"phase": Phase.QUEUED_TO_MERGE}
    active = [run(2, **queued), run(1, **queued), run(3, base="next", **queued)]
    assert granted(active, 0) == [1, 3]
    assert granted([*active, run(4, phase=Phase.RUNNING, has_merge_turn=True)], 0) == [3]


@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.sampled_from([Phase.WAITING, Phase.RUNNING, Phase.BLOCKED]))
    ),
    st.integers(1, 6),
)
def test_every_free_slot_is_filled_and_no_more(runs, capacity):
    active = [run(number, repo, phase) for number, (repo, phase) in enumerate(runs)]
    phases = [phase for _, phase in runs]
    expected = max(0, min(capacity - phases.count(Phase.RUNNING), phases.count(Phase.WAITING)))
    assert len(set(granted(active, capacity))) == expected


def test_a_run_that_has_had_its_baseline_goes_before_one_that_has_only_waited():
    new = Run(key=RunKey("forgejo", "a/a", 1), id="r", builds=True, phase=Phase.WAITING)
    baseline = Attempt(
        name="a", stage=Stage.BASELINE, fixing=False, commit="c", started=1, progress=Progress("c", "c")
    )
    begun = replace(new, key=new.key.at(2), since=2, attempts=(baseline,))
    assert granted([standing(new), standing(begun)], 1) == [2]
