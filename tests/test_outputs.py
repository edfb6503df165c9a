"""No command replaces a file that doe did not write, or one that was added to since."""

import pandas as pd
import pytest

import doe_ml
from doe_ml.outputs import write_documents

STUDY = "maximize: y\nfactors: {a: [1, 2], b: [x, z]}\ndesign: factorial"


@pytest.fixture
def study(tmp_path):
    (path := tmp_path / "study.yaml").write_text(STUDY)
    return path


def test_typed_results_are_safe_until_they_are_told(doe, study, tmp_path):
    doe("ask", study, "-o", todo := tmp_path / "todo.csv")
    filled = pd.read_csv(todo).assign(y=[1, 2, None, None])
    for table in (filled.assign(remark="the fan broke"), filled):
        table.to_csv(todo, index=False)
        typed = todo.read_bytes()
        assert "left as it is" in doe("ask", study, "-o", todo, status=2).stderr
        assert todo.read_bytes() == typed
        doe_ml.tell(study, todo)
        if "remark" in table:
            doe("ask", study, "-o", todo, status=2)
    doe("ask", study, "-o", todo)
    assert len(pd.read_csv(todo)) == 2


def test_an_export_replaces_only_an_export(doe, study, tmp_path):
    (data := tmp_path / "data.csv").write_text("x,label\n1,2\n")
    doe("export", study, "-o", data, status=2)
    assert data.read_text() == "x,label\n1,2\n"
    doe("export", study, "-o", "trials.csv")
    doe_ml.run(study, lambda a, b: a, restart=True)
    (other := tmp_path / "other.yaml").write_text(STUDY.replace("z]", "w]"))
    doe("export", other, "-o", "trials.csv")
    assert set(pd.read_csv(tmp_path / "trials.csv")["b"]) == {"x", "w"}


@pytest.mark.parametrize("name", ["r.html", "r.md", "f.svg", "f.pdf"])
def test_one_edited_document_keeps_all_from_being_written(tmp_path, name):
    paths = (tmp_path / "first.svg", edited := tmp_path / name)
    for content in (b"one", b"two"):
        write_documents(dict.fromkeys(paths, content))
    for text in (edited.read_bytes() + b"mine", edited.read_bytes().replace(b"two", b"2"), b"x"):
        edited.write_bytes(text)
        with pytest.raises(doe_ml.DoeError, match=f"{name} was left as it is.*earlier release"):
            write_documents(dict.fromkeys(paths, b"three"))
        assert edited.read_bytes() == text
        assert paths[0].read_bytes().startswith(b"two")


def test_a_report_does_not_replace_a_readme(study, tmp_path):
    (readme := tmp_path / "README.md").write_text("# Mine")
    with pytest.raises(doe_ml.DoeError, match="left as it is"):
        doe_ml.write_report(doe_ml.run(study, lambda a, b: a), readme)
    assert readme.read_text() == "# Mine"
