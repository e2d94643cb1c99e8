import pytest

from hearing_aid.gates.scenario import judge_scenario
from hearing_aid.project.limits import Limits
from support.judged import item, store_in, write


@pytest.fixture
def judge(tmp_path):
    def run(baseline, takes):
        write(store_in(tmp_path), baseline)
        return judge_scenario(item(takes), store_in(tmp_path), Limits(), 1)

    return run
