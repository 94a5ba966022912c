"""The MPI plug-in, through the scenarios of network_scenarios.cpp."""

import pytest

from jobs import BUILD, overlapped

ABANDONED = [
    "ByShortMessage",
    "ByLongMessage",
    "ByWrongRank",
    "ByWrongTag",
    "ByUnfinishedMessages",
    "ByMpiWithoutThreads",
    "BeforeTheApplicationFinalises",
]


@pytest.fixture(scope="module")
def play(mpirun):
    program = BUILD / "tests/bin/network_scenarios"
    return lambda scenarios: mpirun(
        "-n", 2, program, "--gtest_color=no", f"--gtest_filter={scenarios}"
    )


@pytest.fixture(scope="module")
def abandoned(play):
    return overlapped(lambda cause: play(f"Abandoned.{cause}"), ABANDONED)


@pytest.mark.parametrize("suite", ["Healthy", "Application"])
def test_both_ranks_pass(play, suite):
    job = play(f"{suite}.*")
    assert job.returncode == 0, job.stdout + job.stderr
    assert job.stdout.count(f"RUN      ] {suite}.") >= 2


@pytest.mark.parametrize("cause", ABANDONED)
def test_abandoned_rank_fails_the_job_though_it_returns_zero(abandoned, cause):
    job = abandoned[cause].result()
    assert f"OK ] Abandoned.{cause}" in job.stdout
    assert "Failure" not in job.stdout
    assert job.returncode == 1
    assert "rank 1 is out of step" in job.stderr
