"""The scripts as users run them: flags, output, and one-line errors."""

import json
import re

import pytest

import spanreader
from spanreader import Config, UserError, preset
from spanreader.models.presets import PRESETS
from spanreader.models.settings import settings_of
from tests.helpers import SAMPLE, SAMPLE_FLAGS, snapshot, write_flat
from tests.processes import python, refusal, succeed

DEV = f"--data_file={SAMPLE / 'dev.json'}"


def without_tensorflow(*arguments):
    result = python("-X", "importtime", *arguments)
    assert not re.search(r"\| +(tensorflow|keras)$", result.stderr, re.MULTILINE)
    return result.stdout


def test_help_is_grouped_and_names_every_setting():
    text = without_tensorflow("train.py", "--help")
    groups = re.findall(r"^([A-Z][a-z ]+):$", text, re.MULTILINE)
    assert groups[:5] == ["Run", "Budget", "Every stage", "Embedding", "Encoder"]
    assert all(re.search(rf"--(\[no\])?{each.name}:", text) for each in settings_of(Config))
    for command in ("evaluate", "predict", "export", "reproduce", "results", "benchmark"):
        assert "--" in without_tensorflow("-m", "spanreader", command, "--help")


def test_the_presets_are_listed():
    text = without_tensorflow("train.py", "--list_presets")
    assert re.findall(r"^(\w+): ", text, re.MULTILINE) == list(PRESETS)
    assert len(PRESETS) == 17


def test_train_then_evaluate_then_rescore(tmp_path):
    run, answers = tmp_path / "run", tmp_path / "answers.json"
    splice = "--model=dcn --attention=bidaf --cell=gru --nosentinels --hidden_size=5 --iterations=2"
    trained = python(
        "train.py", *splice.split(), *SAMPLE_FLAGS, f"--run_dir={run}", "--max_steps=1"
    )
    assert json.loads(trained.stdout)["step"] == 1
    assert not re.search(r"^[IWE]\d{4} |WARNING|Warning|oneDNN", trained.stderr, re.MULTILINE)
    changes = dict(attention="bidaf", cell="gru", sentinels=False, hidden_size=5, iterations=2)
    expected = preset("dcn", **changes, max_answer_tokens=15)
    assert json.loads((run / "config.json").read_text())["config"] == expected.to_dict()

    scores = succeed("evaluate", f"--run_dir={run},{run}", DEV, f"--output={answers}").stdout
    assert json.loads(scores).keys() == {"exact_match", "f1"}
    assert without_tensorflow("evaluate.py", f"--predictions={answers}", DEV) == scores


def test_a_file_without_answers_is_predicted_on(trained, tmp_path):
    data, output = tmp_path / "questions.csv", tmp_path / "answers.json"
    data.write_text(
        "passage,question\n"
        "The mill stands in Graz. It was finished in 1892.,Where does the mill stand?"
    )
    succeed("predict", f"--run_dir={trained}", f"--data_file={data}", f"--output={output}")
    assert json.loads(output.read_text()) == {"1": "Graz"}
    assert "no answers to score" in refusal(
        "evaluate", f"--run_dir={trained}", f"--data_file={data}"
    )


def test_letters_that_the_locale_lacks_are_printed_as_escapes(trained, tmp_path):
    (tmp_path / "café").symlink_to(trained)
    arguments = ["-m", "spanreader", "results", tmp_path / "café"]
    assert r"caf\xe9 |" in python(*arguments, environment={"PYTHONIOENCODING": "ascii"}).stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--train_file=absent.json", "absent.json: no such file"),
        ("--glove=absent.txt", "absent.txt: no such file"),
        ("--train_file={}/broken.json", "broken.json is not valid JSON"),
        ("--glove={}/ragged.txt", "ragged.txt, line 2: 1 values"),
        ("--model=bert", "no preset 'bert'"),
        ("--hiden_size=3", "Did you mean: hidden_size"),
        ("--hidden_size=big", "--hidden_size=big"),
        ("--dropout=1", "--dropout must be a number of at least 0 and below 1, not 1.0"),
        ("--epochs=1e308", "--epochs must be"),
        ("--threads=100000", "--threads must be from 1 to 1,024"),
        ("--attention_class=absent:Layer", "Cannot import 'absent:Layer'"),
        ("--max_minutes=nan", "--max_minutes must be"),
        ("--attention=cosine --train_file=absent.json", "Add --encoder_directions=concat"),
        ("--attention=custom", "`--attention_class=module:Class`"),
        ("bidaf", "'bidaf' is not a flag"),
        ("--run_dir={}/ragged.txt", "is a file"),
    ],
)
def test_a_mistake_in_training_is_one_line_and_leaves_nothing(tmp_path, flags, message):
    (tmp_path / "broken.json").write_text('{"data": [')
    (tmp_path / "ragged.txt").write_text("a 1 2\nb 1\n")
    given = [flag.format(tmp_path) for flag in flags.split()]
    assert message in refusal("train", *SAMPLE_FLAGS, f"--run_dir={tmp_path / 'run'}", *given)
    assert not (tmp_path / "run").exists()


def test_a_run_made_with_other_settings_is_left_alone(trained):
    before = snapshot(trained)
    message = refusal("train", *SAMPLE_FLAGS, f"--run_dir={trained}", "--model=bidaf")
    assert "holds a run with --model=sos" in message
    assert snapshot(trained) == before


def test_mistakes_in_scoring(trained, tmp_path):
    data = write_flat(tmp_path / "data.json", [("An oak.", "What?", "oak")])
    before = data.read_text()
    flags = [f"--run_dir={trained}", f"--data_file={data}"]
    assert "is the file of --data_file" in refusal("evaluate", *flags, f"--output={data}")
    assert data.read_text() == before
    assert "Cannot use" in refusal("evaluate", *flags, f"--output={data / 'below-a-file'}")
    data.write_text(f"{before}\n{before}")
    assert "repeats the id 'q0'" in refusal("predict", *flags, f"--output={tmp_path / 'out'}")
    assert "holds no saved reader" in refusal("evaluate", DEV, f"--run_dir={tmp_path}")
    assert "--run_dir is empty" in refusal("evaluate", DEV, "--run_dir=")
    assert "not a command" in refusal("trian")


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("dcn", dict(attention="none"), "Add sentinels=False"),
        ("dcn", dict(attention="fused"), "Add sentinels=False"),
        ("sos", dict(authors_end_layer=True), "Add decoder=bidaf"),
        ("sos", dict(weight_decay=0.1), "Add optimizer=adamw"),
        ("sos", dict(hidden=3), "Did you mean 'hidden_size'"),
        ("sos", dict(hidden_size=2.5), "must be an integer"),
        ("sos", dict(sentinels="no"), "must be a bool"),
    ],
)
def test_a_configuration_that_cannot_work_says_why(name, changes, message):
    with pytest.raises(UserError, match=message):
        preset(name, **changes)


def test_the_version_is_the_packages():
    expected = f"spanreader {spanreader.__version__}\n"
    assert without_tensorflow("-m", "spanreader", "--version") == expected
    assert without_tensorflow("predict.py", "--version") == expected


def test_every_public_name_resolves():
    assert [getattr(spanreader, name).__name__ for name in spanreader.__all__] == spanreader.__all__
