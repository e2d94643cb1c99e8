import pytest

from support.judged import item, judged, store_in, write


@pytest.fixture
def judge(tmp_path):
    def run(baseline, takes):
        write(store_in(tmp_path), baseline)
        return judged(item(takes), store_in(tmp_path))

    return run
