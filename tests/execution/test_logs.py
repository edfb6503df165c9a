import pytest
from hypothesis import given
from hypothesis import strategies as st

from doe_ml.errors import StoreError
from doe_ml.execution import logs


@given(st.lists(st.binary(max_size=12), min_size=1).filter(any))
def test_a_log_is_whole_or_keeps_both_ends(tmp_path_factory, pieces):
    path, whole = tmp_path_factory.mktemp("logs") / "t.log", b"".join(pieces)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logs, "HEAD", 10)
        patch.setattr(logs, "TAIL", 5)
        log = logs.Log(path)
        for piece in pieces:
            log.write(piece)
        log.close()
    gap = f"\n[doe] {len(whole) - 15} bytes are left out here.\n".encode()
    assert path.read_bytes() == (whole if len(whole) <= 15 else whole[:10] + gap + whole[-5:])


def test_a_full_disk_is_a_clear_error(tmp_path):
    (tmp_path / "logs").touch()
    with pytest.raises(StoreError, match="Finished trials are safe"):
        logs.Log(tmp_path / "logs" / "t.log").write(b"output")
