import pytest
from absl import flags

from fkjax import flagfiles

CLEAN = {"data": r"C:\My photos\O'Neil", "pattern": r"^(\d+)#", "repeats": 3, "detect": True}
LINES = [rf"--data={CLEAN['data']}", r"--pattern=^(\d+)#", "--repeats=3", "--detect"]


@pytest.fixture
def values():
    values = flags.FlagValues()
    flags.DEFINE_string("data", None, "The photos.", flag_values=values)
    flags.DEFINE_string("pattern", None, "A pattern.", flag_values=values)
    flags.DEFINE_integer("repeats", 10, "How often.", flag_values=values)
    flags.DEFINE_bool("detect", False, "Whether to detect.", flag_values=values)
    return values


@pytest.fixture
def read(values, tmp_path):
    def parse(content, *after):
        file = tmp_path / "flags.cfg"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        assert flagfiles.parse(values, ["--flagfile", str(file), *after]) == []
        return values.flag_values_dict()

    return parse


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(LINES),
        "\ufeff" + "\r\n".join(LINES) + "\r\n",
        "\r".join(LINES),
        "# A title\n\n  // More\n" + "".join(f"\t{line}  # Why\n\n" for line in LINES),
        " ".join(LINES),
        " \\\n".join(LINES),
        "\n".join(line.replace("=", " = ") for line in LINES),
        "\n".join(line.replace("=", " ") for line in LINES),
        f"--data=\"{CLEAN['data']}\"\n--pattern='{CLEAN['pattern']}' # Why\n"
        "--repeats='3'\n--detect=1",
    ],
)
def test_a_flagfile_as_people_save_it(read, text):
    assert read(text) == CLEAN


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("--repeats=3".encode("utf-16"), "UTF-8"),
        ("--repeats=3".encode("utf-16-le"), "UTF-8"),
        ("--data=Zoë".encode("cp1252"), "UTF-8"),
        ("--detect\nrepeats=3", "line 2: 'repeats=3' is not a flag"),
        ("--data='open", "quotes"),
        ("--data=\u201cphotos\u201d", "typographic"),
        ("\u2013repeats=3", "typographic"),
        ("--data\n--detect", "--data needs a value"),
        ("--repeat=3", "Did you mean: repeats"),
        ("--repeats=many", "repeats=many"),
        ("--flagfile=no such.cfg", "Cannot read the flagfile no such.cfg"),
    ],
)
def test_a_wrong_flagfile_names_the_cause(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


def test_later_flags_win_and_files_nest_but_not_in_circles(read, tmp_path):
    (tmp_path / "inner.cfg").write_text("--repeats=1\n--data=a")
    found = read(f"--flagfile={tmp_path}/inner.cfg\n--repeats=2", "--data=b")
    assert (found["repeats"], found["data"]) == (2, "b")
    with pytest.raises(ValueError, match="includes itself"):
        read(f"--flagfile={tmp_path}/flags.cfg")


@pytest.mark.parametrize(
    "line",
    [
        *("--data=faces/set #2", "--data=Ann # 1", "--data faces  #2", "--data= #2"),
        *("--data=a //b", "--detect --data=set #2 --repeats=3", "--flagfile=run #2.cfg"),
    ],
)
def test_a_value_is_never_cut_at_what_may_be_no_comment(read, line):
    with pytest.raises(ValueError, match=r"line 2: .* may end in a comment .* quotes"):
        read(f"--repeats=1\n{line}")


@pytest.mark.parametrize(
    ("line", "data"),
    [
        ("--data='set #2' #3", "set #2"),
        ("--data=set#2", "set#2"),
        ("--data=#2", "#2"),
        ("--data=set  # The second", "set"),
        ("--data=set\t// The second", "set"),
        ("--data=set --repeats=2 #twice", "set"),
        ("--data=set --detect=true #why", "set"),
    ],
)
def test_a_comment_that_cannot_be_mistaken_is_read(read, line, data):
    assert read(line)["data"] == data


def test_we_and_absl_read_a_dump_back_exactly(values, read, tmp_path, rng):
    flags.DEFINE_list("bands", [], "Some names.", flag_values=values)
    flags.DEFINE_multi_string("label", None, "More names.", flag_values=values)
    pieces = [*" \t#'\"\\=,\u201c\u2028ë", "//", "--detect", "  # ", r"^(\d+)_", r"C:\My photos"]
    texts = ["".join(rng.choice(pieces, rng.integers(6))).rstrip() for _ in range(300)]
    for text in ["faces/set #2", "'quoted'", "a \\", *texts]:
        values.unparse_flags()
        given = f"--data={text}", f"--label={text}", "--label=b", '--bands="a,b",c #', "--nodetect"
        flagfiles.parse(values, given)
        before, dumped = values.flag_values_dict(), flagfiles.dump(values)
        values.unparse_flags()
        assert read(dumped) == before
        values.unparse_flags()
        values(["", f"--flagfile={tmp_path}/flags.cfg"])
        assert values.flag_values_dict() == before


def test_a_value_that_absl_cannot_read_is_not_cut_either(values, read, tmp_path):
    values.pattern = "^(.+)='\" "
    dumped = flagfiles.dump(values)
    values.unparse_flags()
    assert read(dumped)["pattern"] == "^(.+)='\" "
    with pytest.raises(flags.UnrecognizedFlagError):
        values(["", f"--flagfile={tmp_path}/flags.cfg"])
    values.pattern = "a\n--detect"
    with pytest.raises(ValueError, match="--pattern has a line break"):
        flagfiles.dump(values)


def test_run_gives_one_line_and_a_status(values, capsys):
    def main():
        raise ValueError("No such\nfolder.")

    def run(*arguments):
        status = flagfiles.run(main, values, arguments, program="study", usage="Measures.")
        return status, *capsys.readouterr()

    assert run() == (1, "", "study: No such folder.\n")
    assert "'3' is not a flag" in run("--detect", "3")[2]
    status, out, _ = run("--wrong", "--help")
    assert status == 0 and out.startswith("Measures.") and "--repeats: How often." in out
    assert "(default: '10')" in out and "--flagfile" in out
